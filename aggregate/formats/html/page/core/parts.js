// Pieces that several sections of the page show.
import { chip, fill, make, stretch } from './dom.js';
import { intervalText, percent, sourceText } from './words.js';

/** @param {Category} category */
export function categoryChip(category) {
    return chip(category.name, category.label);
}

/**
 * A bar with a whisker for the interval.
 * @param {Estimate} share @param {string} colour a class
 */
export function shareBar(share, colour) {
    return make(`span.bar.${colour}`, stretch(make('i.fill'), 0, share.fraction),
        stretch(make('i.whisker'), share.low, share.high - share.low));
}

/** @param {Estimate} share */
export function shareText(share) {
    return make('span.share', make('b', percent(share.fraction)), ' ', make('small', intervalText(share)));
}

/** @param {Place} place */
export function placeText(place) {
    const source = sourceText(place.file, place.line);
    const element = make('span.code', make('bdi.faint', place.program ? `${place.program}: ` : ''),
        place.call ? `${place.call} ‹ ` : '',
        make('bdi', place.function || '[no stack]'), make('small', source ? ` ${source}` : ''),
        make('span.faint', place.caller ? ` ‹ ${place.caller}` : ''));
    element.title = element.textContent || '';
    return element;
}

/**
 * Leaf first, as in a debugger.
 * @param {Stack} stack
 */
export function stackList(stack) {
    const lines = stack.frames.map(frame => {
        const where = frame.source || (frame.name.startsWith(`${frame.module}+`) ? '' : frame.module);
        const line = make('li', make('bdi', frame.name), make('small', ` ${where}${frame.inline ? ' [inline]' : ''}`));
        line.title = frame.file;
        return line;
    }).reverse();
    if (stack.cut || !lines.length)
        lines.push(make('li.faint', stack.cut ? `[cut: ${stack.cut}]` : '[no stack]'));
    const list = make('ol.stack');
    fill(list, lines);
    list.setAttribute('start', '0');
    return list;
}
