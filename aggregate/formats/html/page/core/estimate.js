// Shares and their intervals for a range of shots. The method is that of stats/ratio.c and
// analysis/share.c, which give the reasons; a test holds the two to the same answers.
import { IDLE } from './model.js';
import { clamp, entryOf, sumOf } from './numbers.js';

/** @typedef {{part: number, whole: number}} Unit */

/** @param {number} share @param {number} units @param {number} effect @param {number} z */
function upperBound(share, units, effect, z) {
    const seen = share * units;
    const unseen = 0.75 * (1 - share);
    const mixed = (effect * seen + unseen) / (seen + unseen);
    const size = units / clamp(mixed, effect, (1 + 0.6 * units / (units + 45)) * effect);
    const shifted = share > 1e-12 ? share + 0.3 / size : share;
    if (shifted >= 1)
        return 1;
    const k = z * z / size;
    const reach = Math.sqrt(k * shifted * (1 - shifted) + k * k / 4);
    return Math.min((shifted + k / 2 + reach) / (1 + k), 1);
}

/** @param {Unit[]} list @param {number} z */
function ratioEstimate(list, z) {
    const sum = sumOf(list, unit => unit.whole);
    if (!(sum > 0))
        return { fraction: 0, low: 0, high: 1, units: 0 };
    const squares = sumOf(list, unit => unit.whole ** 2);
    const share = Math.min(sumOf(list, unit => unit.part) / sum, 1);
    const units = sum * sum / squares;
    let effect = 1;
    if (units >= 2 && share * (1 - share) >= 1e-12) {
        const residual = sumOf(list, unit => (unit.part - share * unit.whole) ** 2);
        const seen = residual / (share * (1 - share) * squares);
        const doubt = units / (units - 1) * (1 + (z * z + 1) / (2 * (units - 1)));
        effect = Math.min(Math.max(seen * doubt, 1 / units), Math.max(seen * Math.sqrt(doubt), 1));
    }
    return {
        fraction: share, units,
        low: Math.min(1 - upperBound(1 - share, units, effect, z), share),
        high: Math.max(upperBound(share, units, effect, z), share),
    };
}

/**
 * The mean number of runs side by side.
 * @param {Model} model @param {ShotRange} range
 */
function concurrencyIn(model, range) {
    const { left, right } = model.axis;
    let covered = 0;
    let length = 0;
    for (let i = range.from, end = left[i]; i < range.to; i++) {
        covered += right[i] - left[i];
        length += Math.max(right[i] - Math.max(end, left[i]), 0);
        end = Math.max(end, right[i]);
    }
    return length > 0 ? Math.max(covered / length, 1) : 1;
}

/**
 * @param {Model} model @param {ShotRange} range
 * @param {boolean} ofAll a share of all thread time, not of active time
 * @param {(sample: number) => boolean} counts
 * @returns {Estimate}
 */
export function estimateIn(model, range, ofAll, counts) {
    /** @type {Unit[]} */
    const shots = [];
    /** @type {Map<number, Unit>} */
    const snapshots = new Map();
    let samples = 0;
    let seconds = 0;
    for (let shot = range.from; shot < range.to; shot++) {
        let part = 0;
        let whole = 0;
        for (let i = model.first[shot]; i < model.first[shot + 1]; i++) {
            whole += Number(ofAll || model.category[i] !== IDLE);
            part += Number(counts(i));
        }
        const weight = model.weight[shot];
        const snapshot = entryOf(snapshots, model.data.shots.snapshot[shot], () => ({ part: 0, whole: 0 }));
        shots.push({ part: part * weight, whole: whole * weight });
        snapshot.part += part * weight;
        snapshot.whole += whole * weight;
        samples += part;
        seconds += weight;
    }
    let { fraction, low, high } = ratioEstimate(shots, model.data.z);
    const coarse = ratioEstimate([...snapshots.values()], model.data.z);
    if (snapshots.size > 1 && coarse.units) {
        const unseen = 1 - (1 - model.data.confidence) ** (1 / coarse.units);
        low = Math.min(low, coarse.low, fraction * (1 - unseen));
        high = Math.min(Math.max(high, coarse.high, fraction * (1 - unseen) + unseen), 1);
    }
    const threads = seconds > 0 ? sumOf(shots, unit => unit.part) / seconds : 0;
    return { fraction, low, high, samples, threads: threads * concurrencyIn(model, range) };
}

/**
 * A range is allowed the bias that was found in the whole run.
 * @param {Model} model @param {ShotRange|null} range @param {number} index @returns {Estimate}
 */
export function categoryShare(model, range, index) {
    const category = model.data.categories[index];
    if (!range)
        return category.share;
    const share = estimateIn(model, range, category.ofAll, sample => model.category[sample] === index);
    return {
        ...share,
        low: Math.max(share.low - category.biasBelow, 0),
        high: Math.min(share.high + category.biasAbove, 1),
    };
}
