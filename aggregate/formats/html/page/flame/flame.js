// The flame graph on the page: zoom, search, inversion and keys.
import { byId, chip, control, fill, make, onKeys, request, stretch } from '../core/dom.js';
import { IDLE, categorySeconds } from '../core/model.js';
import { fitName, shortName } from '../core/names.js';
import { clamp, sumOf } from '../core/numbers.js';
import { siteLink } from '../core/parts.js';
import { basisText, counted, percent } from '../core/words.js';
import { childrenOf, counterpart, nameAt, pathTo, plainStacks, rootBox, sourcesOf } from './boxes.js';
import { changedStacks, hasChanges, noiseTest } from './changes.js';
import { Search } from './search.js';

const BOX_HEIGHT = 19;
const NARROWEST_BOX = 0.0015;
const MOST_BOXES = 10000;
const SOURCES_SHOWN = 3;
/** In pixels, of a label. */
const LETTER_WIDTH = 6.6;
const LABEL_PADDING = 6;
const FEWEST_LETTERS = 3;
const LONGEST_DETAIL = 80;

/** @param {Box} box */
function changeOf(box) {
    return sumOf(box.items, item => item.change);
}

export class Flame {
    /** @param {Model} model */
    constructor(model) {
        this.model = model;
        /** @type {ShotRange|null} */
        this.range = null;
        this.shape = { inverted: false, byLine: false };
        /**
         * A zoomed box has no counterpart in another shape, so there the graph keeps only its stacks.
         * @type {Focus[]}
         */
        this.focus = [];
        /** `all` is the root without that. */
        this.all = this.root = this.zoomed = this.cursor = rootBox('', []);
        /** @type {((box: Box) => boolean)|null} */
        this.noiseTest = null;
        /** @type {Map<Box, HTMLElement>} */
        this.drawn = new Map();
        this.match = -1;
        byId('flame-mode-label').hidden = !hasChanges(model);
        control('with-idle').checked = model.whole.showIdle;
        this.listen();
    }

    listen() {
        for (const id of ['invert', 'by-line', 'with-idle', 'flame-mode'])
            byId(id).addEventListener('change', () => this.show(this.range));
        byId('search').addEventListener('input', () => {
            this.match = -1;
            this.search();
        });
        onKeys(byId('search'), { Enter: event => this.goToMatch(event.shiftKey ? -1 : 1) });
        byId('flame-reset').addEventListener('click', () => this.reset());
        onKeys(byId('flame'), {
            ArrowUp: () => this.point(this.cursor.parent),
            ArrowDown: () => this.point((this.cursor.children || []).find(box => this.drawn.has(box))),
            ArrowLeft: () => this.point(this.beside(-1)),
            ArrowRight: () => this.point(this.beside(1)),
            Enter: () => this.zoom(this.cursor),
            Escape: () => this.reset(),
            s: () => this.showSource(),
            S: () => this.showSource(),
        });
        document.addEventListener('keydown', event => {
            if (event.key === '/' && event.target !== byId('search')) {
                event.preventDefault();
                byId('search').focus();
            }
        });
    }

    /** Takes the shape that is ticked, and keeps the stacks that are zoomed on. */
    reshape() {
        const shape = { inverted: control('invert').checked, byLine: control('by-line').checked };
        const isIt = (/** @type {FlameShape} */ other) => other.inverted === shape.inverted &&
            other.byLine === shape.byLine;
        if (isIt(this.shape))
            return;
        if (this.zoomed.level)
            this.focus.push({ shape: this.shape, names: pathTo(this.zoomed).slice(1).map(box => box.name) });
        this.zoomed = this.root;
        this.shape = shape;
    }

    /**
     * Stays zoomed on the same calls, as far as they are still there.
     * @param {ShotRange|null} range
     */
    show(range) {
        const { model } = this;
        const mode = control('flame-mode').value;
        const withIdle = control('with-idle').checked;
        const comparing = hasChanges(model) && mode !== 'plain' && !range;
        this.reshape();
        this.range = range;
        this.match = -1;
        this.noiseTest = comparing ? noiseTest(model, this.shape, withIdle) : null;
        control('flame-mode').disabled = Boolean(range);
        this.all = rootBox('all',
            comparing ? changedStacks(model, mode === 'baseline', withIdle) : plainStacks(model, range, withIdle));
        const kept = this.all.items.filter(item => this.focus.every(({ shape, names }) =>
            names.every((name, i) => nameAt(item, i + 1, shape) === name)));
        if (!kept.some(item => item.width))
            this.focus = [];
        const focused = this.focus.map(({ names }) => fitName(names[names.length - 1], LONGEST_DETAIL));
        this.root = focused.length ? rootBox(`only ${focused.join(', ')}`, kept) : this.all;
        const scripts = new Set(model.data.frames.map(frame => model.data.texts[frame[5]]).filter(Boolean));
        fill(byId('flame-legend'), [
            ...comparing ? [chip('grew', '▲ grew'), chip('shrank', '▼ shrank'), make('span', 'pale: within noise')] :
                [],
            ...[...scripts].map(language => make('span.script', `${language} frames are in italics`))]);
        this.zoom(counterpart(this.root, this.zoomed, this.shape));
    }

    reset() {
        this.focus = [];
        this.zoomed = this.root;
        this.show(this.range);
    }

    showLeafLines() {
        control('invert').checked = control('by-line').checked = true;
        this.reset();
    }

    showSource() {
        const [site] = sourcesOf(this.cursor, this.shape);
        if (site && site.line)
            request({ site });
    }

    /**
     * Undefined for a part of a box, as the zoom can leave, since only whole ones are tested.
     * @param {Box} box
     */
    isBeyondNoise(box) {
        const whole = this.root === this.all ? box : counterpart(this.all, box, this.shape);
        return this.noiseTest && box.level && whole.items.length === box.items.length ? this.noiseTest(whole) :
            undefined;
    }

    /** @param {Box} zoomed */
    zoom(zoomed) {
        this.zoomed = this.cursor = zoomed;
        this.paint();
        const frame = byId('flame-window');
        const top = zoomed.level * BOX_HEIGHT;
        if (top < frame.scrollTop || top > frame.scrollTop + frame.clientHeight - BOX_HEIGHT)
            frame.scrollTop = top - frame.clientHeight / 3;
    }

    paint() {
        const { zoomed } = this;
        const boxes = pathTo(zoomed);
        for (let i = boxes.length - 1; i < boxes.length && boxes.length < MOST_BOXES; i++) {
            const children = childrenOf(boxes[i], this.shape);
            boxes.push(...children.filter(box => box.width && box.width >= NARROWEST_BOX * zoomed.width));
        }
        const largest = !this.noiseTest ? 0 :
            boxes.reduce((most, box) => Math.max(most, Math.abs(changeOf(box))), 1e-9);
        byId('flame').style.height = `${(boxes[boxes.length - 1].level + 1) * BOX_HEIGHT}px`;
        const pixels = byId('flame').clientWidth;
        this.drawn = new Map(boxes.map(box => [box, this.drawBox(box, largest, pixels)]));
        fill(byId('flame'), [...this.drawn.values()]);
        control('flame-reset').disabled = zoomed === this.all;
        this.search();
        this.point(this.cursor, false);
    }

    /** @param {Box} box @param {number} letters that it has room for */
    labelOf(box, letters) {
        if (letters < FEWEST_LETTERS)
            return '';
        if (!box.frame)
            return box.level || box !== this.all ? `${box.name} ${percent(box.width)}` : box.name;
        const source = box.name.slice(box.frame.name.length);
        return shortName(box.frame.name, letters - source.length) + source;
    }

    /** @param {Box} box @param {number} largest of the changes on the screen @param {number} pixels across */
    drawBox(box, largest, pixels) {
        const { zoomed } = this;
        const above = box.level < zoomed.level;
        const width = above || box === zoomed ? 1 : box.width / zoomed.width;
        const element = stretch(make('div.box'), width === 1 ? 0 : (box.left - zoomed.left) / zoomed.width, width);
        let mark = '';
        if (this.noiseTest) {
            const change = changeOf(box);
            const strength = Math.abs(change) / largest;
            mark = !this.isBeyondNoise(box) ? '' : change > 0 ? '▲ ' : '▼ ';
            element.classList.add(change > 0 ? 'grew' : 'shrank', 'change');
            element.style.setProperty('--strength', String(mark ? 0.55 + 0.45 * strength : 0.22 * strength));
        } else if (box.level) {
            element.classList.add(this.model.data.categories[box.category].name);
        }
        const label = this.labelOf(box, Math.floor((width * pixels - LABEL_PADDING) / LETTER_WIDTH) - mark.length);
        element.classList.toggle('head', box.level === 1);
        element.classList.toggle('above', above);
        element.classList.toggle('script', Boolean(box.frame && box.frame.language));
        element.textContent = label && mark + label;
        element.style.top = `${box.level * BOX_HEIGHT}px`;
        element.onclick = () => this.zoom(box);
        element.onpointerenter = () => this.describe(box);
        element.onpointerleave = () => this.describe(this.cursor);
        return element;
    }

    /** @param {string} step as in "2 of 5" */
    search(step = '') {
        const search = new Search(control('search').value, this.shape);
        const searching = search.wanted !== '';
        byId('flame').classList.toggle('searching', searching);
        for (const [box, element] of this.drawn)
            element.classList.toggle('match', searching && search.inBox(box));
        const share = searching ? search.shareOf(this.root) : 0;
        byId('matched').textContent = !searching ? '' : share ? `${step}${percent(share)} of ${this.basis()}` :
            'no match';
    }

    /** @param {number} step 1 or -1 */
    goToMatch(step) {
        const search = new Search(control('search').value, this.shape);
        const boxes = search.wanted ? search.boxesIn(this.root) : [];
        if (!boxes.length)
            return;
        this.match = (Math.max(this.match + step, -1) + boxes.length) % boxes.length;
        this.zoom(boxes[this.match]);
        this.point(this.zoomed);
        this.search(`${this.match + 1} of ${boxes.length}; together `);
    }

    basis() {
        return basisText(control('with-idle').checked);
    }

    /** @param {number} step */
    beside(step) {
        const row = [...this.drawn.keys()].filter(box => box.level === this.cursor.level);
        return row[clamp(row.indexOf(this.cursor) + step, 0, row.length - 1)];
    }

    /** @param {Box|null|undefined} box @param {boolean} reveal */
    point(box, reveal = true) {
        const element = box && this.drawn.get(box);
        if (!box || !element)
            return;
        byId('flame').querySelectorAll('.cursor').forEach(old => old.classList.remove('cursor'));
        element.classList.add('cursor');
        if (reveal)
            element.scrollIntoView({ block: 'nearest' });
        this.describe(this.cursor = box);
    }

    /** @param {Box} box */
    changeText(box) {
        const change = changeOf(box);
        const beyond = this.isBeyondNoise(box);
        return `; ${change < 0 ? '−' : '+'}${Math.abs(100 * change).toFixed(1)} points since the baseline` +
            (beyond === undefined ? '' : `, ${beyond ? 'beyond' : 'within'} noise`);
    }

    /** @param {Box} box */
    describe(box) {
        if (!box.items.length) {
            const idle = categorySeconds(this.model)[IDLE] && !control('with-idle').checked;
            byId('flame-detail').textContent = idle ? 'Nothing was active. Tick Idle to see the waits.' : 'No samples.';
            return;
        }
        const samples = sumOf(box.items, item => item.samples);
        const sources = sourcesOf(box, this.shape);
        const links = sources.slice(0, SOURCES_SHOWN).flatMap((frame, i) =>
            [i ? ', ' : '', frame.line ? siteLink(this.model, frame, frame.source) : frame.source || frame.module]);
        const name = make('bdi.code', fitName(box.frame ? box.frame.name : box.name, LONGEST_DETAIL));
        name.title = box.name;
        byId('flame-detail').replaceChildren(
            make('b', `${percent(box.width)} of ${this.basis()}${samples ? `, ${counted(samples, 'sample')}` : ''}` +
                (this.noiseTest && box !== this.all ? this.changeText(box) : '')),
            name, make('small.code', ...links, sources.length > SOURCES_SHOWN ? ', …' : ''));
    }
}
