// The boxes of a flame graph. They are split only as far as they are looked at, so a graph of
// any size costs what is on the screen.
import { IDLE, NO_STACK, activitiesIn } from '../core/model.js';
import { entryOf, sumOf } from '../core/numbers.js';

/** @param {string} name @returns {Frame} */
function placeholderFrame(name) {
    return { name, source: '', file: '', module: '', inline: false };
}

const UNKNOWN_CALLERS = placeholderFrame('[callers unknown]');
const NO_FRAMES = placeholderFrame('[no stack]');

/** @param {Model} model @param {ShotRange|null} range @param {boolean} withIdle @returns {WeightedStack[]} */
export function plainStacks(model, range, withIdle) {
    const shown = activitiesIn(model, range).filter(
        ({ samples, category }) => samples && (withIdle || category !== IDLE));
    const total = sumOf(shown, activity => activity.seconds) || 1;
    return shown.map(({ stack, category, samples, seconds }) =>
        ({ stack, category, samples, width: seconds / total, change: 0, beyondNoise: false }));
}

/**
 * Of a comparison; see stack_changes.h.
 * @param {Model} model @param {boolean} onBaseline @param {boolean} withIdle @returns {WeightedStack[]}
 */
export function changedStacks(model, onBaseline, withIdle) {
    const amount = (/** @type {Cell} */ cell) => cell.count || cell.number || cell.duration || 0;
    const rows = (model.data.changes || []).map(([{ stack = -1 }, kind, now, before, mark]) => ({
        stack: stack < 0 ? NO_STACK : model.stacks[stack],
        category: model.data.categories.findIndex(({ name }) => name === kind.category),
        samples: (onBaseline ? before : now).count || 0,
        now: amount(now), before: amount(before), beyondNoise: Boolean(mark.flag),
    })).filter(row => withIdle || row.category !== IDLE);
    const totalNow = sumOf(rows, row => row.now) || 1;
    const totalBefore = sumOf(rows, row => row.before) || 1;
    return rows.map(row => ({
        ...row,
        width: onBaseline ? row.before / totalBefore : row.now / totalNow,
        change: row.now / totalNow - row.before / totalBefore,
    }));
}

/**
 * Level 0 is the whole, and level 1 the category.
 * @param {Stack} stack @param {number} level @param {FlameShape} shape @returns {Frame|undefined}
 */
export function frameAt({ frames, cut }, level, shape) {
    const depth = level - 2;
    if (!frames.length)
        return depth ? undefined : NO_FRAMES;
    const fromRoot = shape.inverted ? frames.length - 1 - depth : depth - Number(Boolean(cut));
    if (depth < 0 || fromRoot < -1)
        return undefined;
    return fromRoot >= 0 ? frames[fromRoot] : cut ? UNKNOWN_CALLERS : undefined;
}

/** @param {WeightedStack[]} items @returns {Box} */
export function rootBox(items) {
    return { name: 'all', category: -1, items, level: 0, left: 0, width: 1, parent: null, children: null };
}

/**
 * Categories keep their order; frames go widest first.
 * @param {Model} model @param {Box} parent @param {FlameShape} shape
 */
export function childrenOf(model, parent, shape) {
    if (parent.children)
        return parent.children;
    const level = parent.level + 1;
    /** @type {Map<string, Box>} */
    const boxes = new Map();
    for (const item of parent.items) {
        const frame = level > 1 ? frameAt(item.stack, level, shape) :
            placeholderFrame(model.data.categories[item.category].label);
        if (!frame)
            continue;
        const name = shape.byLine && frame.source ? `${frame.name} ${frame.source}` : frame.name;
        const box = entryOf(boxes, name, () =>
            ({ name, category: item.category, items: [], level, left: 0, width: 0, parent, children: null }));
        box.items.push(item);
        box.width += item.width;
    }
    parent.children = [...boxes.values()].sort((a, b) => a.category - b.category || b.width - a.width);
    parent.children.reduce((left, box) => (box.left = left) + box.width, parent.left);
    return parent.children;
}

/** @param {Box} box */
export function changeOf(box) {
    const change = sumOf(box.items, item => item.change);
    const certain = sumOf(box.items, item => item.beyondNoise ? item.change : 0);
    return { change, beyondNoise: Math.abs(change) > 1e-9 && certain / change >= 0.5 };
}

/**
 * Its file:line places, the busiest first.
 * @param {Box} box @param {FlameShape} shape
 */
export function sourcesOf(box, shape) {
    /** @type {Map<string, number>} */
    const widths = new Map();
    for (const item of box.items) {
        const frame = frameAt(item.stack, box.level, shape);
        const source = frame && (frame.source || frame.module);
        if (source)
            widths.set(source, (widths.get(source) || 0) + item.width);
    }
    return [...widths].sort((a, b) => b[1] - a[1]).map(([source]) => source);
}
