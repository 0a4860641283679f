// The time axis that the timeline and the heat map share.
import { fill, make } from '../core/dom.js';
import { firstIndex } from '../core/numbers.js';
import { momentText } from '../core/words.js';

const TICK_SPACING = 130;

/**
 * The first shot at or after a place on the axis.
 * @param {Model} model @param {number} place
 */
export function shotFrom({ axis }, place) {
    return firstIndex(axis.at.length, shot => axis.at[shot] >= place);
}

/**
 * The first shot at or after a time.
 * @param {Model} model @param {number} seconds since the run began
 */
export function shotAt({ time }, seconds) {
    return firstIndex(time.length, shot => time[shot] >= seconds - 2e-6);
}

/**
 * A round step of at least `least` seconds.
 * @param {number} least
 */
export function roundStep(least) {
    const unit = [86400, 3600, 60].find(size => least > size / 2) || 1;
    const power = unit * 10 ** Math.floor(Math.log10(least / unit));
    return power * ([1, 2, 5].find(factor => factor * power >= least) || 10);
}

/** @param {Model} model @param {HTMLElement} element @param {number} from @param {number} to */
export function showAxis(model, element, from, to) {
    const { axis, time } = model;
    const step = roundStep((to - from) * TICK_SPACING / Math.max(element.clientWidth, TICK_SPACING));
    const ticks = [];
    const origin = axis.at[0] - time[0];
    for (let n = Math.max(Math.ceil((from - origin) / step), 0); origin + n * step < to - step / 3; n++) {
        const place = origin + n * step;
        const after = Math.min(shotFrom(model, place), time.length - 1);
        const shot = after && axis.left[after] > place ? after - 1 : after;
        const tick = make('span', momentText(model, time[shot] + place - axis.at[shot], step));
        tick.style.left = `${100 * (place - from) / (to - from)}%`;
        ticks.push(tick);
    }
    fill(element, ticks);
}
