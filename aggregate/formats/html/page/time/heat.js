// A job's heat map: one category's share for each rank, in each stretch of time.
import { byId, canvasContext, control, fill, make, onKeys, stretch, themeColour } from '../core/dom.js';
import { IDLE, categorySeconds, labelledCategories, processOf } from '../core/model.js';
import { clamp, entryOf } from '../core/numbers.js';
import { basisText, counted, momentText, percent } from '../core/words.js';
import { shotFrom, showAxis } from './axis.js';

const MOST_BINS = 120;
const SHOTS_IN_A_BIN = 10;
const HEAT_HEIGHT = 240;
const NAME_HEIGHT = 14;

export class HeatMap {
    /** @param {Model} model @param {number[]} ranks @param {(range: ShotRange) => void} chooseRange */
    constructor(model, ranks, chooseRange) {
        this.model = model;
        this.ranks = ranks;
        this.chooseRange = chooseRange;
        this.context = canvasContext('heat');
        this.bins = clamp(Math.floor(model.axis.length / model.period / SHOTS_IN_A_BIN), 1, MOST_BINS);
        this.part = new Float32Array(this.bins * ranks.length);
        this.whole = this.part.slice();
        this.samples = new Uint32Array(this.part.length);
        this.cursor = { bin: 0, row: 0 };
        byId('heat-section').hidden = false;
        this.label();
        this.listen();
        this.paint();
    }

    label() {
        const categories = labelledCategories(this.model);
        // What is not user code is what a job's owner wants to be rid of.
        const waits = categorySeconds(this.model).slice(0, IDLE - 1);
        fill(byId('heat-category'), categories.map((category, i) => new Option(category.label, String(i))));
        control('heat-category').value = String(waits.indexOf(Math.max(...waits)));
        const pitch = clamp(Math.floor(HEAT_HEIGHT / this.ranks.length), 2, 28);
        const every = Math.ceil(NAME_HEIGHT / pitch);
        this.context.canvas.style.height = `${pitch * this.ranks.length}px`;
        fill(byId('heat-names'), this.ranks.filter((_, row) => row % every === 0).map((rank, i) => {
            const name = make('span', `rank ${rank}`);
            name.style.top = `${i * every * pitch}px`;
            name.style.lineHeight = `${Math.max(pitch, NAME_HEIGHT - 2)}px`;
            return name;
        }));
    }

    listen() {
        const { canvas } = this.context;
        const move = (/** @type {number} */ bins, /** @type {number} */ rows) =>
            () => this.point(this.cursor.bin + bins, this.cursor.row + rows);
        byId('heat-category').addEventListener('change', () => this.paint());
        const pointAt = (/** @type {MouseEvent} */ event) => this.point(
            Math.floor(event.offsetX / canvas.clientWidth * this.bins),
            Math.floor(event.offsetY / canvas.clientHeight * this.ranks.length));
        canvas.addEventListener('pointermove', pointAt);
        // A finger does not move before it taps.
        canvas.addEventListener('click', event => {
            pointAt(event);
            this.choose();
        });
        onKeys(canvas, {
            ArrowLeft: move(-1, 0), ArrowRight: move(1, 0), ArrowUp: move(0, -1), ArrowDown: move(0, 1),
            Enter: () => this.choose(),
        });
    }

    /** @param {number} index of the category */
    count(index) {
        const { model, bins } = this;
        const { ofAll } = model.data.categories[index];
        const rows = new Map(this.ranks.map((rank, row) => [rank, row]));
        [this.part, this.whole, this.samples].forEach(sums => sums.fill(0));
        model.weight.forEach((weight, shot) => {
            const bin = Math.min(Math.floor(model.axis.at[shot] / model.axis.length * bins), bins - 1);
            /** @type {Map<number, {all: number, active: number, within: number}>} */
            const cells = new Map();
            for (let sample = model.first[shot]; sample < model.first[shot + 1]; sample++) {
                const row = rows.get(processOf(model, sample).rank);
                if (row === undefined)
                    continue;
                const threads = entryOf(cells, row * bins + bin, () => ({ all: 0, active: 0, within: 0 }));
                threads.all++;
                threads.active += Number(model.category[sample] !== IDLE);
                threads.within += Number(model.category[sample] === index);
            }
            // A rank that sleeps is the one that others wait for, so its sleep must count.
            cells.forEach(({ all, active, within }, cell) => {
                this.samples[cell] += all;
                this.whole[cell] += weight;
                this.part[cell] += weight * within / (ofAll ? all : active || 1);
            });
        });
    }

    paint() {
        const index = Number(control('heat-category').value);
        const { name } = this.model.data.categories[index];
        const ramp = ['cold', name, `${name}-ink`].map(themeColour);
        const { canvas } = this.context;
        const image = new ImageData(canvas.width = this.bins, canvas.height = this.ranks.length);
        this.count(index);
        this.whole.forEach((whole, cell) => {
            const along = 2 * this.part[cell] / whole;
            const [low, high] = along < 1 ? ramp : ramp.slice(1);
            const mix = along < 1 ? along : along - 1;
            if (whole)
                image.data.set([...low.map((value, i) => value + mix * (high[i] - value)), 255], 4 * cell);
        });
        this.context.putImageData(image, 0, 0);
        byId('heat-scale').style.background = `linear-gradient(90deg, ${ramp.map(rgb => `rgb(${rgb})`)})`;
        byId('heat-axis').style.width = `${canvas.clientWidth}px`;
        showAxis(this.model, byId('heat-axis'), 0, this.model.axis.length);
    }

    /** @param {ShotRange|null} range */
    setRange(range) {
        const { left, right, length } = this.model.axis;
        byId('heat-range').hidden = !range;
        if (range)
            stretch(byId('heat-range'), left[range.from] / length, (right[range.to - 1] - left[range.from]) / length);
    }

    /** @returns {ShotRange} */
    rangeAtCursor() {
        const [from, to] = [0, 1].map(
            end => shotFrom(this.model, (this.cursor.bin + end) / this.bins * this.model.axis.length));
        return { from, to };
    }

    choose() {
        const range = this.rangeAtCursor();
        if (range.from < range.to)
            this.chooseRange(range);
    }

    /** @param {number} wantedBin @param {number} wantedRow */
    point(wantedBin, wantedRow) {
        const { model, ranks, bins } = this;
        const [bin, row] = [clamp(wantedBin, 0, bins - 1), clamp(wantedRow, 0, ranks.length - 1)];
        const cell = row * bins + bin;
        const category = labelledCategories(model)[Number(control('heat-category').value)];
        this.cursor = { bin, row };
        const cursor = stretch(byId('heat-cursor'), bin / bins, 1 / bins);
        cursor.hidden = false;
        cursor.style.top = `${100 * row / ranks.length}%`;
        cursor.style.height = `${100 / ranks.length}%`;
        const when = momentText(model, model.time[this.rangeAtCursor().from], model.axis.length / bins / 10);
        byId('heat-detail').textContent = !this.whole[cell] ?
            `Rank ${ranks[row]}: not sampled here` :
            `Rank ${ranks[row]} from ${when}: ${category.label} is ${percent(this.part[cell] / this.whole[cell])} ` +
            `of ${category.ofAll ? basisText(true) : 'its time'}, in ${counted(this.samples[cell], 'sample')}`;
    }
}
