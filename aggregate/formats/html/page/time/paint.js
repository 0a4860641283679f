// Paints lanes pixel by pixel. Where a column of pixels holds many samples, it is shared out among
// their categories, so nothing that is brief hides behind what was painted last.
import { themeColour } from '../core/dom.js';
import { isQueued } from '../core/model.js';

/** Each category, on a CPU and waiting for one. */
const INKS = 10;
const STRIPE = 5;

/** @typedef {{from: number, to: number}} Span */

/**
 * How much of each ink lies in each column.
 * @param {Model} model @param {Lane} lane @param {Span} view @param {number} width
 */
function coverOf(model, lane, view, width) {
    const cover = new Float32Array(width * INKS);
    const scale = width / (view.to - view.from);
    const { left, right } = model.axis;
    const snap = model.period * scale >= 1.5 ? Math.round : Number;
    for (const sample of lane.samples) {
        const shot = model.shot[sample];
        const begin = Math.max(snap((left[shot] - view.from) * scale), 0);
        const end = Math.min(snap((right[shot] - view.from) * scale), width);
        const ink = 2 * model.category[sample] + Number(isQueued(model, sample));
        for (let x = Math.floor(begin); x < end; x++)
            cover[x * INKS + ink] += Math.min(end, x + 1) - Math.max(begin, x);
    }
    return cover;
}

/**
 * @param {Model} model @param {Lane[]} lanes @param {Span} view
 * @param {ImageData} image @param {number} top of the first lane @param {number} pitch in pixels
 */
export function paintLanes(model, lanes, view, image, top, pitch) {
    const colours = model.data.categories.map(({ name }) => [...themeColour(name), 255]);
    const stripe = Math.round(STRIPE * devicePixelRatio);
    const { width, height, data } = image;
    lanes.forEach((lane, index) => {
        const cover = coverOf(model, lane, view, width);
        const bottom = Math.round(top + (index + 1) * pitch) - 1;
        const room = bottom - Math.round(top + index * pitch) - 1;
        for (let x = 0; x < width; x++) {
            const column = cover.subarray(x * INKS, (x + 1) * INKS);
            const total = Math.max(column.reduce((sum, part) => sum + part), 1);
            for (let ink = 0, sum = 0, filled = 0; ink < INKS; ink++) {
                sum += column[ink];
                for (; filled < Math.ceil(room * sum / total - 0.01); filled++) {
                    const y = bottom - 1 - filled;
                    if (y < 0 || y >= height)
                        continue;
                    data.set(colours[ink >> 1], 4 * (y * width + x));
                    if (ink % 2 && (x + y) % stripe >= stripe * 0.4)
                        data[4 * (y * width + x) + 3] = 60;
                }
            }
        }
    });
}
