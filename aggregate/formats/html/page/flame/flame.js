// The flame graph on the page: zoom, search, inversion and keys.
import { byId, chip, control, fill, make, onKeys, stretch } from '../core/dom.js';
import { IDLE } from '../core/model.js';
import { clamp, entryOf, sumOf } from '../core/numbers.js';
import { basisText, counted, percent } from '../core/words.js';
import { changeOf, changedStacks, childrenOf, frameAt, plainStacks, rootBox, sourcesOf } from './boxes.js';

const BOX_HEIGHT = 19;
const NARROWEST_BOX = 0.0015;
const NARROWEST_LABEL = 0.015;
const MOST_BOXES = 10000;
const SOURCES_SHOWN = 3;

export class Flame {
    /** @param {Model} model */
    constructor(model) {
        this.model = model;
        /** @type {ShotRange|null} */
        this.range = null;
        this.shape = { inverted: false, byLine: false };
        this.root = this.zoomed = this.cursor = rootBox([]);
        this.comparing = false;
        /** @type {Map<Box, HTMLElement>} */
        this.drawn = new Map();
        byId('flame-mode-label').hidden = !model.data.changes;
        control('with-idle').checked = model.data.showIdle;
        this.listen();
    }

    listen() {
        for (const id of ['invert', 'by-line', 'with-idle', 'flame-mode'])
            byId(id).addEventListener('change', () => this.show(this.range));
        byId('search').addEventListener('input', () => this.search());
        byId('flame-reset').addEventListener('click', () => this.zoom(this.root));
        byId('flame').addEventListener('pointerleave', () => this.describe(this.cursor));
        onKeys(byId('flame'), {
            ArrowUp: () => this.point(this.cursor.parent),
            ArrowDown: () => this.point((this.cursor.children || []).find(box => this.drawn.has(box))),
            ArrowLeft: () => this.point(this.beside(-1)),
            ArrowRight: () => this.point(this.beside(1)),
            Enter: () => this.zoom(this.cursor),
            Escape: () => this.zoom(this.root),
        });
        document.addEventListener('keydown', event => {
            if (event.key === '/' && event.target !== byId('search')) {
                event.preventDefault();
                byId('search').focus();
            }
        });
    }

    /**
     * Stays zoomed on the same calls, as far as they are still there.
     * @param {ShotRange|null} range
     */
    show(range) {
        const mode = control('flame-mode').value;
        const withIdle = control('with-idle').checked;
        const shape = { inverted: control('invert').checked, byLine: control('by-line').checked };
        const path = shape.inverted === this.shape.inverted ? this.pathTo(this.zoomed).slice(1) : [];
        this.range = range;
        this.shape = shape;
        this.comparing = Boolean(this.model.data.changes) && mode !== 'plain' && !range;
        control('flame-mode').disabled = Boolean(range);
        let box = this.root = rootBox(this.comparing ? changedStacks(this.model, mode === 'baseline', withIdle) :
            plainStacks(this.model, range, withIdle));
        for (const { name } of path) {
            const next = childrenOf(this.model, box, shape).find(child => child.name === name && child.width);
            if (!next)
                break;
            box = next;
        }
        fill(byId('flame-legend'), !this.comparing ? [] : [chip('grew', '▲ grew'), chip('shrank', '▼ shrank'),
            make('span', 'pale: within noise')]);
        this.zoom(box);
    }

    /** @param {Box} box @returns {Box[]} from the root */
    pathTo(box) {
        const path = [box];
        for (let above = box.parent; above; above = above.parent)
            path.push(above);
        return path.reverse();
    }

    /** @param {Box} zoomed */
    zoom(zoomed) {
        this.zoomed = zoomed;
        const boxes = this.pathTo(zoomed);
        for (let i = boxes.length - 1; i < boxes.length && boxes.length < MOST_BOXES; i++) {
            const children = childrenOf(this.model, boxes[i], this.shape);
            boxes.push(...children.filter(box => box.width >= NARROWEST_BOX * zoomed.width));
        }
        const largest = !this.comparing ? 0 :
            boxes.reduce((most, box) => Math.max(most, Math.abs(changeOf(box).change)), 1e-9);
        this.drawn = new Map(boxes.map(box => [box, this.drawBox(box, largest)]));
        fill(byId('flame'), [...this.drawn.values()]);
        byId('flame').style.height = `${(boxes[boxes.length - 1].level + 1) * BOX_HEIGHT}px`;
        control('flame-reset').disabled = zoomed === this.root;
        this.search();
        this.point(zoomed, false);
    }

    /** @param {Box} box @param {number} largest of the changes on the screen */
    drawBox(box, largest) {
        const { zoomed } = this;
        const above = box.level < zoomed.level;
        const width = above ? 1 : box.width / zoomed.width;
        let label = box.level === 1 ? `${box.name} ${percent(box.width)}` : box.name;
        const element = stretch(make('div.box'), above ? 0 : (box.left - zoomed.left) / zoomed.width, width);
        if (this.comparing) {
            const { change, beyondNoise } = changeOf(box);
            const strength = Math.abs(change) / largest;
            element.classList.add(change > 0 ? 'grew' : 'shrank', 'change');
            element.style.setProperty('--strength', String(beyondNoise ? 0.55 + 0.45 * strength : 0.22 * strength));
            label = `${beyondNoise ? change > 0 ? '▲ ' : '▼ ' : ''}${label}`;
        } else if (box.level) {
            element.classList.add(this.model.data.categories[box.category].name);
        }
        element.classList.toggle('head', box.level === 1);
        element.classList.toggle('above', above);
        element.textContent = width >= NARROWEST_LABEL ? label : '';
        element.style.top = `${box.level * BOX_HEIGHT}px`;
        element.onclick = () => this.zoom(box);
        element.onpointerenter = () => this.describe(box);
        return element;
    }

    search() {
        const wanted = control('search').value.trim().toLowerCase();
        /** @type {Map<Frame, boolean>} */
        const known = new Map();
        const matches = (/** @type {Frame|undefined} */ frame) => frame !== undefined && entryOf(known, frame,
            () => `${frame.name}\n${frame.source}`.toLowerCase().includes(wanted));
        byId('flame').classList.toggle('searching', wanted !== '');
        for (const [box, element] of this.drawn) {
            element.classList.toggle('match', wanted !== '' &&
                box.items.some(item => matches(frameAt(item.stack, box.level, this.shape))));
        }
        const share = wanted ? sumOf(this.root.items, item => item.stack.frames.some(matches) ? item.width : 0) : 0;
        byId('matched').textContent = !wanted ? '' : share ? `${percent(share)} of ${this.basis()}` : 'no match';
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
    describe(box) {
        if (!box.items.length) {
            const idle = this.model.data.categories[IDLE].share.samples && !control('with-idle').checked;
            byId('flame-detail').textContent = idle ? 'Nothing was active. Tick Idle to see the waits.' : 'No samples.';
            return;
        }
        const samples = sumOf(box.items, item => item.samples);
        const sources = sourcesOf(box, this.shape);
        sources.splice(SOURCES_SHOWN, Infinity, ...sources.length > SOURCES_SHOWN ? ['…'] : []);
        let text = `${percent(box.width)} of ${this.basis()}${samples ? `, ${counted(samples, 'sample')}` : ''}`;
        if (this.comparing && box.level) {
            const { change, beyondNoise } = changeOf(box);
            text += `; ${change < 0 ? '−' : '+'}${Math.abs(100 * change).toFixed(1)} points since the baseline, ` +
                `${beyondNoise ? 'beyond' : 'within'} noise`;
        }
        byId('flame-detail').replaceChildren(make('b', text), make('bdi.code', box.name),
            make('small.code', sources.join(', ')));
    }
}
