// Sorts samples into the lanes of the timeline, each in order of time.
import { IDLE, processOf } from '../core/model.js';
import { entryOf } from '../core/numbers.js';
import { threadText } from '../core/words.js';

/** A thread is busy if it was active in this share of its samples. */
const BUSY = 0.05;

/**
 * Busy threads come first, and those that were never active last.
 * @param {Model} model @returns {Lane[]}
 */
function threadLanes(model) {
    const { threads, processes } = model.data;
    const lanes = threads.map(({ process, tid }, index) => ({
        name: threadText(model, index), samples: /** @type {number[]} */ ([]), active: 0,
        rank: processes[process].rank, process, tid,
    }));
    model.thread.forEach((thread, sample) => {
        lanes[thread].samples.push(sample);
        lanes[thread].active += Number(model.category[sample] !== IDLE);
    });
    const tier = (/** @type {Lane & {active: number}} */ lane) =>
        Number(lane.active > 0) + Number(lane.active >= BUSY * lane.samples.length);
    return lanes.sort((a, b) => tier(b) - tier(a) || a.rank - b.rank || a.process - b.process || a.tid - b.tid);
}

/**
 * A rank is idle only when all its threads are.
 * @param {Model} model @returns {Lane[]}
 */
function rankLanes(model) {
    /** @type {Map<number, Lane>} */
    const lanes = new Map();
    model.shot.forEach((shot, sample) => {
        const { rank } = processOf(model, sample);
        if (rank < 0)
            return;
        const { samples } = entryOf(lanes, rank, () => ({ name: `rank ${rank}`, samples: [] }));
        const last = samples[samples.length - 1];
        if (!samples.length || model.shot[last] !== shot)
            samples.push(sample);
        else if (model.category[sample] !== IDLE)
            samples[samples.length - Number(model.category[last] === IDLE)] = sample;
    });
    return [...lanes].sort((a, b) => a[0] - b[0]).map(([, lane]) => lane);
}

/**
 * The threads that were on each CPU, or waiting for it.
 * @param {Model} model @returns {Lane[]}
 */
function cpuLanes(model) {
    /** @type {Map<string, Map<number, number[]>>} */
    const hosts = new Map();
    model.data.samples.cpu.forEach((cpu, sample) => {
        if (cpu >= 0)
            entryOf(entryOf(hosts, processOf(model, sample).host || '', () => new Map()), cpu, () => []).push(sample);
    });
    return [...hosts].flatMap(([host, cpus]) => [...cpus].sort((a, b) => a[0] - b[0]).map(
        ([cpu, samples]) => ({ name: `${hosts.size > 1 ? `${host} · ` : ''}CPU ${cpu}`, samples })));
}

/** @param {Model} model @param {string} kind */
export function lanesBy(model, kind) {
    return kind === 'ranks' ? rankLanes(model) : kind === 'CPUs' ? cpuLanes(model) : threadLanes(model);
}
