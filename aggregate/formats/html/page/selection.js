// Which report goes with a range of shots. The page works out none itself: see ranges.h.
import { decodeReport } from './core/decode.js';
import { control } from './core/dom.js';

/** A selection snaps to a range only if they have this much of the two together in common. */
const LEAST_OVERLAP = 0.5;

/**
 * Those that have a report, and last the whole run.
 * @param {Model} model @returns {ShotRange[]}
 */
function preparedRanges({ data, time }) {
    return [...data.ranges.map(([from, to]) => ({ from: data.cuts[from].shot, to: data.cuts[to].shot })),
        { from: 0, to: time.length }];
}

/** @param {ShotRange} one @param {ShotRange} other */
function overlap(one, other) {
    return (Math.min(one.to, other.to) - Math.max(one.from, other.from)) /
        (Math.max(one.to, other.to) - Math.min(one.from, other.from));
}

/**
 * The one most like it that has a report.
 * @param {Model} model @param {ShotRange} range
 */
export function nearestPrepared(model, range) {
    return preparedRanges(model).reduce((best, other) => overlap(range, other) > overlap(range, best) ? other : best);
}

/** @param {Model} model @param {ShotRange} range */
export function snapped(model, range) {
    const nearest = nearestPrepared(model, range);
    const snaps = control('snap').checked && model.data.ranges.length && overlap(range, nearest) >= LEAST_OVERLAP;
    return snaps ? nearest : range;
}

/** @param {Model} model @param {ShotRange|null} range @returns {Report|null} */
export function reportOf(model, range) {
    if (!range)
        return model.whole;
    const index = preparedRanges(model).findIndex(({ from, to }) => from === range.from && to === range.to);
    if (index === model.data.ranges.length)
        return model.whole;
    return index < 0 ? null : decodeReport(model.data, model.data.readRange(index));
}

/**
 * The options that give its report.
 * @param {Model} model @param {ShotRange} range
 */
export function optionsFor({ data, time }, range) {
    const microseconds = (/** @type {number} */ shot) => Math.round(1e6 * time[shot]) + data.originUs - data.startUs;
    const between = (/** @type {number} */ earlier, /** @type {number} */ later) => {
        const step = [1e6, 1e5, 1e4, 1e3, 100, 10].find(us => later - later % us > earlier) || 1;
        return `${Math.max(later - later % step, 0) / 1e6}s`;
    };
    // The ends may be those of the user's own --from and --to, so they are given too.
    const [from, to] = [microseconds(range.from), microseconds(range.to - 1)];
    return `--from ${between(range.from ? microseconds(range.from - 1) : from - 1e3, from)} ` +
        `--to ${between(to, range.to < time.length ? microseconds(range.to) : to + 1e3)}`;
}
