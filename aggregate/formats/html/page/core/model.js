// Indexes the report's data.
import { decodeReport, decodeStacks, decodeTable, textOf } from './decode.js';
import { entryOf } from './numbers.js';

export const IDLE = 4;
/** @type {Stack} */
export const NO_STACK = { frames: [], cut: '' };
/** Shots further apart than this many periods have unsampled time between them. */
const LONGEST_STEP = 4;

/** @param {Payload} data @param {Stack[]} stacks @returns {Activity[]} */
function readActivities(data, stacks) {
    return data.activities.map(([stack, category, kind, samples, seconds, label]) => ({
        stack: stacks[stack] || NO_STACK, category, kind: textOf(data, kind) || '', samples, seconds,
        label: textOf(data, label) || data.categories[category].label,
    }));
}

/**
 * The sampled frames that have a line, by their function and by their "file:line".
 * @param {Activity[]} activities
 */
function indexSites(activities) {
    /** @type {Map<string, Frame>} */
    const sites = new Map();
    for (const frame of new Set(activities.flatMap(activity => activity.stack.frames))) {
        if (frame.file && frame.line)
            [frame.name, frame.source].forEach(key => entryOf(sites, key, () => frame));
    }
    return sites;
}

/**
 * Each shot reaches halfway to its neighbours in the same run.
 * @param {Payload} data @param {Float64Array} time @param {Float64Array} weight @returns {Axis}
 */
function layAxis(data, time, weight) {
    const left = time.map((at, i) => at - weight[i] / 2);
    const right = time.map((at, i) => at + weight[i] / 2);
    /** @type {Map<number, {shot: number}>} */
    const latest = new Map();
    time.forEach((at, i) => {
        const before = entryOf(latest, data.shots.run[i], () => ({ shot: i }));
        if (before.shot < i && at - time[before.shot] < LONGEST_STEP * weight[i])
            left[i] = right[before.shot] = (time[before.shot] + at) / 2;
        before.shot = i;
    });
    const breaks = [];
    const at = time.slice();
    let skipped = left[0] || 0;
    let length = 0;
    for (let i = 0; i < time.length; i++) {
        const gap = left[i] - skipped - length;
        if (gap > LONGEST_STEP * weight[i]) {
            skipped += gap;
            breaks.push(length);
        }
        left[i] -= skipped;
        right[i] -= skipped;
        at[i] -= skipped;
        length = Math.max(length, right[i]);
    }
    return { at, left, right, length: length || 1, breaks };
}

/** @param {Payload} data @returns {Model} */
export function readModel(data) {
    const stacks = decodeStacks(data);
    const activities = readActivities(data, stacks);
    const { stepUs, weightNs, count } = data.shots;
    const time = new Float64Array(count.length);
    const weight = new Float64Array(count.length);
    const first = new Uint32Array(count.length + 1);
    const shot = new Uint32Array(data.samples.activity.length);
    for (let i = 0, us = 0; i < count.length; i++) {
        time[i] = (us += stepUs[i]) / 1e6;
        weight[i] = data.stride * weightNs[i] / 1e9;
        first[i + 1] = first[i] + count[i];
        shot.fill(i, first[i], first[i + 1]);
    }
    const thread = new Uint32Array(shot.length);
    const category = new Uint8Array(shot.length);
    for (let i = 0, index = 0; i < shot.length; i++) {
        thread[i] = index = (index + data.samples.threadStep[i]) % data.threads.length;
        category[i] = activities[data.samples.activity[i]].category;
    }
    const axis = layAxis(data, time, weight);
    const period = weight.reduce((sum, one) => sum + one, 0) / weight.length || 1;
    return {
        data, stacks, activities, axis, period, time, weight, first, thread, shot, category,
        sites: indexSites(activities), whole: decodeReport(data, data.whole),
        comparison: data.comparison.map(table => decodeTable(data, table)),
    };
}

/**
 * The activities with the sums that they have within a range, or within the whole run.
 * @param {Model} model @param {ShotRange|null} range @returns {Activity[]} in their usual order
 */
export function activitiesIn(model, range) {
    if (!range)
        return model.activities;
    const sums = model.activities.map(activity => ({ ...activity, samples: 0, seconds: 0 }));
    for (let i = model.first[range.from]; i < model.first[range.to]; i++) {
        const activity = sums[model.data.samples.activity[i]];
        activity.samples++;
        activity.seconds += model.weight[model.shot[i]];
    }
    return sums;
}

/**
 * The thread time of each category in the whole run.
 * @param {Model} model
 */
export function categorySeconds(model) {
    const sums = model.data.categories.map(() => 0);
    model.activities.forEach(({ category, seconds }) => sums[category] += seconds);
    return sums;
}

/**
 * The categories as the whole run's summary calls them.
 * @param {Model} model @returns {Category[]}
 */
export function labelledCategories({ data, whole }) {
    const cells = (findTable(whole, 'summary') || { rows: [] }).rows.flatMap(row => row.cells);
    return data.categories.map(category => {
        const cell = cells.find(({ category: name }) => name === category.name);
        return { ...category, label: cell && cell.label || category.label };
    });
}

/** @param {Report} report @param {string} key */
export function findTable(report, key) {
    return report.views.flatMap(view => view.tables).find(table => table.key === key);
}

/** @param {ViewTable} table @param {Row} row @param {string} key @returns {Cell} */
export function cellOf(table, row, key) {
    return row.cells[table.columns.findIndex(column => column.key === key)] || {};
}

/** @param {Model} model @param {number} sample */
export function processOf(model, sample) {
    return model.data.processes[model.data.threads[model.thread[sample]].process];
}

/**
 * Whether it was waiting for a CPU.
 * @param {Model} model @param {number} sample
 */
export function isQueued(model, sample) {
    return model.data.samples.state[sample] % 2 === 1;
}

/**
 * In order.
 * @param {Model} model
 */
export function ranksOf(model) {
    const ranks = new Set(model.data.processes.map(process => process.rank));
    return [...ranks].filter(rank => rank >= 0).sort((a, b) => a - b);
}
