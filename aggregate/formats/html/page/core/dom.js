// Makes and finds elements. Strings always become text nodes, never markup.

/**
 * @param {string} tag a name and its classes, as in "td.number"
 * @param {...(Node|string)} children
 */
export function make(tag, ...children) {
    const [name, ...classes] = tag.split('.');
    const element = document.createElement(name);
    element.classList.add(...classes);
    element.append(...children);
    return element;
}

/**
 * For lists too long to pass as arguments.
 * @param {Element} parent @param {Node[]} children
 */
export function fill(parent, children) {
    const fragment = document.createDocumentFragment();
    children.forEach(child => fragment.append(child));
    parent.replaceChildren(fragment);
}

/** @param {string} id */
export function byId(id) {
    return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {string} id of an input, a select or a button */
export function control(id) {
    return /** @type {HTMLInputElement} */ (byId(id));
}

/** @param {string} id */
export function canvasContext(id) {
    const canvas = /** @type {HTMLCanvasElement} */ (byId(id));
    return /** @type {CanvasRenderingContext2D} */ (canvas.getContext('2d'));
}

/** @param {string} label @param {() => void} action */
export function button(label, action) {
    const element = make('button', label);
    element.addEventListener('click', action);
    return element;
}

/**
 * Unlike a button, it wraps with the text around it.
 * @param {() => void} action @param {...(Node|string)} children
 */
export function link(action, ...children) {
    const element = make('a', ...children);
    element.setAttribute('href', '#');
    element.addEventListener('click', event => {
        event.preventDefault();
        action();
    });
    return element;
}

/**
 * Asks another section of the page for something; main.js hands it on.
 * @param {PageRequest} detail
 */
export function request(detail) {
    document.dispatchEvent(new CustomEvent('request', { detail }));
}

/** @param {string} name of a class that sets the colour @param {string} label */
export function chip(name, label) {
    return make(`span.chip.${name}`, label);
}

/** @param {HTMLElement} element @param {number} left @param {number} width both 0 to 1 */
export function stretch(element, left, width) {
    element.style.left = `${100 * left}%`;
    element.style.width = `${100 * width}%`;
    return element;
}

/** @param {string} name of a style variable that holds #rrggbb @returns {number[]} */
export function themeColour(name) {
    const hex = getComputedStyle(document.body).getPropertyValue(`--${name}`).trim();
    return [1, 3, 5].map(at => parseInt(hex.slice(at, at + 2), 16));
}

/**
 * @param {HTMLElement} element
 * @param {Record<string, (event: KeyboardEvent) => void>} actions by the key's name
 */
export function onKeys(element, actions) {
    element.addEventListener('keydown', event => {
        if (!actions[event.key] || event.ctrlKey || event.metaKey || event.altKey)
            return;
        event.preventDefault();
        actions[event.key](event);
    });
}
