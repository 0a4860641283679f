// The flame graph of a comparison: its stacks, and which of its boxes are beyond noise. See stack_changes.h.
import { IDLE, NO_STACK, cellOf } from '../core/model.js';
import { entryOf, sumOf } from '../core/numbers.js';
import { nameAt, pathTo } from './boxes.js';

/**
 * Its rows, each as a function from a column's key to the cell.
 * @param {Model} model @param {string} key
 */
function comparisonRows(model, key) {
    return model.comparison.filter(table => table.key === key).flatMap(table =>
        table.rows.map(row => (/** @type {string} */ column) => cellOf(table, row, column)));
}

/** @param {Model} model @param {(column: string) => Cell} cell */
function stackOfRow(model, cell) {
    const category = model.data.categories.findIndex(({ name }) => name === cell('category').category);
    const stack = model.stacks[Number(cell('frames').stack)] || NO_STACK;
    return { stack, category, label: model.data.categories[category].label };
}

/** @param {Model} model */
export function hasChanges(model) {
    return model.comparison.some(table => table.key === 'stack_changes');
}

/** @param {Model} model @param {boolean} onBaseline @param {boolean} withIdle @returns {WeightedStack[]} */
export function changedStacks(model, onBaseline, withIdle) {
    const rows = comparisonRows(model, 'stack_changes').map(cell => ({
        ...stackOfRow(model, cell), now: cell('now').count || 0, before: cell('baseline').count || 0,
        seconds: [cell('now_s').duration || 0, cell('baseline_s').duration || 0],
    })).filter(row => withIdle || row.category !== IDLE);
    const totals = [0, 1].map(side => sumOf(rows, row => row.seconds[side]) || 1);
    return rows.map(row => {
        const [now, before] = row.seconds.map((seconds, side) => seconds / totals[side]);
        return { ...row, samples: onBaseline ? row.before : row.now, width: onBaseline ? before : now,
            change: now - before };
    });
}

/** @param {string} name @param {number} now @param {number} before in samples */
function rowKey(name, now, before) {
    return `${name}\n${now}\n${before}`;
}

/**
 * Gives a function that tells whether a box is beyond noise. One that is just what a row of the
 * comparison's tables is gets that row's answer, so the two never differ.
 * @param {Model} model @param {FlameShape} shape @param {boolean} withIdle @returns {(box: Box) => boolean}
 */
export function noiseTest(model, shape, withIdle) {
    const marked = new Set(comparisonRows(model, 'box_changes').filter(cell => cell('with_idle').flag === withIdle &&
        cell('inverted').flag === shape.inverted && cell('by_line').flag === shape.byLine).map(cell => {
        const item = stackOfRow(model, cell);
        return Array.from({ length: Number(cell('level').count) }, (_, i) =>
            nameAt(item, i + 1, shape)).join('\n');
    }));
    const sameBasis = comparisonRows(model, 'diff_baseline').some(cell => (cell('basis').text === 'all') === withIdle);
    /** @type {Map<string, boolean>} */
    const tabled = new Map();
    const keys = sameBasis ? ['diff_categories', 'diff_functions'] : [];
    for (const cell of keys.flatMap(key => comparisonRows(model, key))) {
        const category = model.data.categories.find(({ name }) => name === cell('category').category);
        const [now, before] = [cell('now'), cell('baseline')].map(({ estimate }) => estimate ? estimate.samples : 0);
        tabled.set(rowKey(category ? category.label : cell('function').text || '', now, before),
            Boolean(cell('beyond_noise').flag));
    }
    /** @type {Map<Box, boolean>} */
    const known = new Map();
    /** @param {Box} box @returns {boolean} */
    const test = box => entryOf(known, box, () => {
        const row = tabled.get(rowKey(box.frame ? box.frame.name : box.name,
            sumOf(box.items, item => item.now), sumOf(box.items, item => item.before)));
        if (row !== undefined)
            return row;
        if (box.parent && box.parent.level && box.parent.items.length === box.items.length)
            return test(box.parent);
        return marked.has(pathTo(box).slice(1).map(({ name }) => name).join('\n'));
    });
    return test;
}
