// The boxes of a flame graph. They are split only as far as they are looked at, so a graph of
// any size costs what is on the screen.
import { IDLE, activitiesIn } from '../core/model.js';
import { entryOf, sumOf } from '../core/numbers.js';

/** @param {string} name @returns {Frame} */
function placeholderFrame(name) {
    return { name, source: '', file: '', line: 0, module: '', inline: false, language: '' };
}

const UNKNOWN_CALLERS = placeholderFrame('[callers unknown]');
const NO_FRAMES = placeholderFrame('[no stack]');

/** @param {Model} model @param {ShotRange|null} range @param {boolean} withIdle @returns {WeightedStack[]} */
export function plainStacks(model, range, withIdle) {
    const shown = activitiesIn(model, range).filter(
        ({ samples, category }) => samples && (withIdle || category !== IDLE));
    const total = sumOf(shown, activity => activity.seconds) || 1;
    return shown.map(({ stack, category, label, samples, seconds }) =>
        ({ stack, category, label, samples, width: seconds / total, change: 0, now: samples, before: 0 }));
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

/**
 * Of the box that it goes through at that level.
 * @param {{stack: Stack, label: string}} item @param {number} level @param {FlameShape} shape
 */
export function nameAt(item, level, shape) {
    if (level === 1)
        return item.label;
    const frame = frameAt(item.stack, level, shape);
    return frame && (shape.byLine && frame.source ? `${frame.name} ${frame.source}` : frame.name);
}

/** @param {string} name @param {WeightedStack[]} items @returns {Box} */
export function rootBox(name, items) {
    const width = sumOf(items, item => item.width);
    return { name, category: -1, items, level: 0, left: 0, width, frame: null, parent: null, children: null };
}

/**
 * Categories keep their order; frames go widest first.
 * @param {Box} parent @param {FlameShape} shape
 */
export function childrenOf(parent, shape) {
    if (parent.children)
        return parent.children;
    const level = parent.level + 1;
    /** @type {Map<string, Box>} */
    const boxes = new Map();
    for (const item of parent.items) {
        const name = nameAt(item, level, shape);
        if (name === undefined)
            continue;
        const box = entryOf(boxes, name, () => ({
            name, category: item.category, items: [], level, left: 0, width: 0, parent, children: null,
            frame: frameAt(item.stack, level, shape) || null,
        }));
        box.items.push(item);
        box.width += item.width;
    }
    parent.children = [...boxes.values()].sort((a, b) => a.category - b.category || b.width - a.width);
    parent.children.reduce((left, box) => (box.left = left) + box.width, parent.left);
    return parent.children;
}

/** @param {Box} box @returns {Box[]} from the root */
export function pathTo(box) {
    const path = [box];
    for (let above = box.parent; above; above = above.parent)
        path.push(above);
    return path.reverse();
}

/**
 * The box of another graph that has the same names above it, or the last on the way that is there.
 * @param {Box} root @param {Box} like @param {FlameShape} shape
 */
export function counterpart(root, like, shape) {
    let box = root;
    for (const { name } of pathTo(like).slice(1)) {
        const next = childrenOf(box, shape).find(child => child.name === name && child.width);
        if (!next)
            break;
        box = next;
    }
    return box;
}

/**
 * One frame for each of its lines, or modules, the busiest first.
 * @param {Box} box @param {FlameShape} shape
 */
export function sourcesOf(box, shape) {
    /** @type {Map<string, {frame: Frame, width: number}>} */
    const sources = new Map();
    for (const item of box.items) {
        const frame = frameAt(item.stack, box.level, shape);
        if (frame && (frame.source || frame.module))
            entryOf(sources, frame.source || frame.module, () => ({ frame, width: 0 })).width += item.width;
    }
    return [...sources.values()].sort((a, b) => b.width - a.width).map(({ frame }) => frame);
}
