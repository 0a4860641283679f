// The timeline on the page: scrolling, zooming, picking a sample and dragging a range.
import { byId, canvasContext, chip, control, fill, make, onKeys, themeColour } from '../core/dom.js';
import { isQueued, labelledCategories, ranksOf } from '../core/model.js';
import { clamp, firstIndex } from '../core/numbers.js';
import { categoryChip } from '../core/parts.js';
import { snapped } from '../selection.js';
import { shotFrom, showAxis } from './axis.js';
import { lanesBy } from './lanes.js';
import { paintLanes } from './paint.js';
import { holderOf, showSample } from './sample.js';

const LANES_HEIGHT = 280;
const SHORTEST_DRAG = 4;
const FEWEST_SHOTS_IN_VIEW = 8;
const WIDEST_SCROLL = 1e6; // pixels: browsers have a limit

export class Timeline {
    /** @param {Model} model @param {(range: ShotRange|null) => void} chooseRange */
    constructor(model, chooseRange) {
        this.model = model;
        this.chooseRange = chooseRange;
        this.context = canvasContext('timeline');
        this.view = { from: 0, to: model.axis.length };
        /** @type {ShotRange|null} */
        this.range = null;
        /** @type {Lane[]} */
        this.lanes = [];
        this.pitch = 0;
        this.image = new ImageData(1, 1);
        this.sample = -1;
        /** The shot at which a range made with the keys began. */
        this.anchor = -1;
        /** Where the view last put the scroll bar, which then tells of it as if the user had. */
        this.scrolledTo = 0;
        this.label();
        this.listen();
        this.arrange();
    }

    label() {
        const { data } = this.model;
        const kinds = [...ranksOf(this.model).length > 1 ? ['ranks'] : [], 'threads',
            ...data.samples.cpu.some(cpu => cpu >= 0) ? ['CPUs'] : []];
        fill(byId('lanes-by'), kinds.map(kind => new Option(kind)));
        const queued = data.samples.state.some((_, sample) => isQueued(this.model, sample));
        fill(byId('legend'), [...labelledCategories(this.model).map(categoryChip),
            ...queued ? [chip('queued', 'waiting for a CPU')] : []]);
        byId('thinned').hidden = data.stride === 1;
        byId('thinned').textContent = `This run is long, so the timeline keeps 1 shot in ${data.stride}, ` +
            'spread evenly. The flame graph and the source lines of a range go by those; all else uses every shot.';
        byId('snap-label').hidden = !data.ranges.length;
    }

    listen() {
        const { canvas } = this.context;
        byId('lanes-by').addEventListener('change', () => this.arrange());
        byId('lanes').addEventListener('scroll', () => this.paint());
        byId('time-scroll').addEventListener('scroll', () => this.followScrollBar());
        byId('time-in').addEventListener('click', () => this.zoomIn());
        byId('time-out').addEventListener('click', () => this.zoom(4));
        canvas.addEventListener('pointerdown', event => event.button || this.drag(event));
        canvas.addEventListener('wheel', event => {
            const shift = event.deltaX * (this.view.to - this.view.from) / canvas.clientWidth;
            if (Math.abs(event.deltaX) > Math.abs(event.deltaY))
                this.look(this.view.from + shift, this.view.to - this.view.from);
        }, { passive: true });
        onKeys(canvas, {
            'ArrowLeft': event => this.step(-1, event.shiftKey),
            'ArrowRight': event => this.step(1, event.shiftKey),
            'PageUp': event => this.step(-this.pageOfSamples(), event.shiftKey),
            'PageDown': event => this.step(this.pageOfSamples(), event.shiftKey),
            'Home': event => this.step(-Infinity, event.shiftKey),
            'End': event => this.step(Infinity, event.shiftKey),
            'ArrowUp': () => this.changeLane(-1),
            'ArrowDown': () => this.changeLane(1),
            '+': () => this.zoomIn(),
            '=': () => this.zoomIn(),
            '-': () => this.zoom(4),
            'h': () => this.goToHolder(),
            'H': () => this.goToHolder(),
            'Escape': () => this.range ? this.chooseRange(null) : this.pick(-1),
        });
    }

    arrange() {
        this.lanes = lanesBy(this.model, control('lanes-by').value);
        this.pitch = clamp(Math.floor(LANES_HEIGHT / this.lanes.length), 14, 28);
        const height = this.lanes.length * this.pitch;
        byId('lanes-extent').style.height = `${height}px`;
        byId('lanes').style.height = byId('lanes-window').style.height = `${Math.min(height, LANES_HEIGHT)}px`;
        this.paint();
    }

    paint() {
        const { canvas } = this.context;
        const scrolled = byId('lanes').scrollTop;
        const first = Math.floor(scrolled / this.pitch);
        const lanes = this.lanes.slice(first, first + Math.ceil(LANES_HEIGHT / this.pitch) + 1);
        const top = first * this.pitch - scrolled;
        canvas.width = Math.max(Math.round(canvas.clientWidth * devicePixelRatio), 1);
        canvas.height = Math.max(Math.round(canvas.clientHeight * devicePixelRatio), 1);
        this.image = new ImageData(canvas.width, canvas.height);
        paintLanes(this.model, lanes, this.view, this.image, top * devicePixelRatio, this.pitch * devicePixelRatio);
        fill(byId('lane-names'), lanes.map((lane, index) => {
            const name = make('span', lane.name);
            name.title = lane.name;
            name.style.top = `${top + index * this.pitch}px`;
            name.style.lineHeight = `${this.pitch}px`;
            return name;
        }));
        byId('axis').style.width = `${canvas.clientWidth}px`;
        showAxis(this.model, byId('axis'), this.view.from, this.view.to);
        this.placeScrollBar();
        this.overlay();
    }

    placeScrollBar() {
        const bar = byId('time-scroll');
        const hidden = this.model.axis.length - (this.view.to - this.view.from);
        const width = this.context.canvas.clientWidth;
        bar.hidden = control('time-out').disabled = hidden <= 1e-9 * this.model.axis.length;
        bar.style.width = `${width}px`;
        byId('time-extent').style.width =
            `${Math.min(width * this.model.axis.length / (this.view.to - this.view.from), WIDEST_SCROLL)}px`;
        const left = bar.hidden ? 0 : this.view.from / hidden * (bar.scrollWidth - bar.clientWidth);
        if (Math.abs(left - bar.scrollLeft) >= 1)
            bar.scrollLeft = left;
        this.scrolledTo = bar.scrollLeft;
    }

    followScrollBar() {
        const { scrollLeft, scrollWidth, clientWidth } = byId('time-scroll');
        const length = this.view.to - this.view.from;
        if (scrollLeft !== this.scrolledTo && scrollWidth > clientWidth)
            this.look(scrollLeft / (scrollWidth - clientWidth) * (this.model.axis.length - length), length);
    }

    /** @param {number} place on the axis */
    xOf(place) {
        return (place - this.view.from) / (this.view.to - this.view.from) * this.context.canvas.clientWidth;
    }

    /** @param {number} x */
    placeOf(x) {
        return this.view.from + x / this.context.canvas.clientWidth * (this.view.to - this.view.from);
    }

    /**
     * The index of its lane, or -1.
     * @param {number} sample
     */
    laneOf(sample) {
        return this.lanes.findIndex(({ samples }) =>
            samples[firstIndex(samples.length, i => samples[i] >= sample)] === sample);
    }

    /**
     * Outlines it, and returns its middle.
     * @param {number} sample
     */
    outline(sample) {
        const lane = sample < 0 ? -1 : this.laneOf(sample);
        if (lane < 0)
            return null;
        const { left, right } = this.model.axis;
        const shot = this.model.shot[sample];
        const x = this.xOf((left[shot] + right[shot]) / 2);
        const y = (lane + 0.5) * this.pitch - byId('lanes').scrollTop;
        const width = Math.max(this.xOf(right[shot]) - this.xOf(left[shot]), 4);
        this.context.strokeRect(x - width / 2, y - this.pitch / 2, width, this.pitch);
        return { x, y, width };
    }

    /** Draws the range, the sample that is picked, and an arrow to its holder. */
    overlay(range = this.range) {
        const { context, model } = this;
        const { clientWidth: width, clientHeight: height } = context.canvas;
        context.putImageData(this.image, 0, 0);
        context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
        context.fillStyle = `rgb(${themeColour('surface')})`;
        if (model.axis.breaks.length < width / 8 * model.axis.length / (this.view.to - this.view.from))
            model.axis.breaks.forEach(place => context.fillRect(this.xOf(place) - 1, 0, 2, height));
        context.strokeStyle = `rgb(${themeColour('text')})`;
        context.lineWidth = 2;
        if (range && range.from < range.to) {
            const [from, to] = [this.xOf(model.axis.left[range.from]), this.xOf(model.axis.right[range.to - 1])];
            context.fillStyle = `rgba(${themeColour('surface')},0.7)`;
            context.fillRect(0, 0, from, height);
            context.fillRect(to, 0, width, height);
            context.strokeRect(from, -2, to - from, height + 4);
        }
        const waiter = this.outline(this.sample);
        const holder = this.outline(holderOf(model, this.sample));
        if (!waiter || !holder || waiter.y === holder.y)
            return;
        const side = waiter.x > width - 60 ? -1 : 1;
        const x = waiter.x + side * waiter.width / 2;
        context.stroke(new Path2D(`M${x} ${waiter.y} h${side * 16} V${holder.y} H${x + side}` +
            `m${side * 7} -5 l${-side * 7} 5 l${side * 7} 5`));
    }

    /** @param {ShotRange|null} range */
    setRange(range) {
        this.range = range;
        this.overlay();
    }

    /**
     * A press that does not move is a click.
     * @param {PointerEvent} press
     */
    drag(press) {
        const { canvas } = this.context;
        const moved = (/** @type {PointerEvent} */ event) => Math.abs(event.offsetX - press.offsetX) >= SHORTEST_DRAG;
        const rangeTo = (/** @type {PointerEvent} */ event) => {
            const [from, to] = [press.offsetX, clamp(event.offsetX, 0, canvas.clientWidth)]
                .sort((a, b) => a - b).map(x => shotFrom(this.model, this.placeOf(x)));
            return { from, to };
        };
        canvas.setPointerCapture(press.pointerId);
        canvas.onpointermove = event => moved(event) && this.overlay(snapped(this.model, rangeTo(event)));
        canvas.onpointerup = canvas.onpointercancel = event => {
            canvas.onpointermove = canvas.onpointerup = canvas.onpointercancel = null;
            const range = rangeTo(event);
            if (event.type === 'pointerup' && moved(event) && range.from < range.to)
                this.chooseRange(range);
            else if (event.type === 'pointerup')
                this.click(press.offsetX, press.offsetY);
            this.overlay();
        };
    }

    /**
     * The sample of a lane that is nearest to a place.
     * @param {Lane} lane @param {number} place
     */
    nearest({ samples }, place) {
        const { axis, shot } = this.model;
        const after = firstIndex(samples.length, i => axis.at[shot[samples[i]]] >= place);
        const distance = (/** @type {number} */ sample) => Math.abs(axis.at[shot[sample]] - place);
        return samples.slice(Math.max(after - 1, 0), after + 1).sort((a, b) => distance(a) - distance(b))[0];
    }

    /** @param {number} x @param {number} y */
    click(x, y) {
        const lane = this.lanes[Math.floor((y + byId('lanes').scrollTop) / this.pitch)];
        const sample = lane ? this.nearest(lane, this.placeOf(x)) : -1;
        const { left, right } = this.model.axis;
        const shot = this.model.shot[sample];
        const hit = x > this.xOf(left[shot]) - SHORTEST_DRAG && x < this.xOf(right[shot]) + SHORTEST_DRAG;
        this.pick(hit ? sample : -1);
    }

    /**
     * Shows it, and brings it into view.
     * @param {number} sample or -1
     */
    pick(sample) {
        this.sample = sample;
        this.anchor = -1;
        showSample(this.model, sample, () => this.goToHolder());
        const lane = sample < 0 ? -1 : this.laneOf(sample);
        if (lane >= 0) {
            const lanes = byId('lanes');
            const place = this.model.axis.at[this.model.shot[sample]];
            const length = this.view.to - this.view.from;
            lanes.scrollTop = clamp(lanes.scrollTop, (lane + 1) * this.pitch - lanes.clientHeight, lane * this.pitch);
            if (place < this.view.from || place > this.view.to)
                this.look(place - length / 2, length);
        }
        this.overlay();
    }

    goToHolder() {
        const holder = holderOf(this.model, this.sample);
        if (holder < 0)
            return;
        if (this.laneOf(holder) < 0) {
            control('lanes-by').value = 'threads';
            this.arrange();
        }
        this.pick(holder);
        this.context.canvas.focus();
    }

    pageOfSamples() {
        const { samples } = this.lanes[Math.max(this.laneOf(this.sample), 0)] || { samples: [] };
        return Math.ceil(samples.length * (this.view.to - this.view.from) / this.model.axis.length / 10);
    }

    /** @param {number} count of samples along the lane @param {boolean} extending the range */
    step(count, extending) {
        if (!this.lanes.length)
            return;
        const lane = this.laneOf(this.sample);
        const { samples } = this.lanes[Math.max(lane, 0)];
        const index = lane < 0 ? 0 : firstIndex(samples.length, i => samples[i] >= this.sample);
        const anchor = this.anchor < 0 ? this.model.shot[samples[index]] : this.anchor;
        const entering = lane < 0 && Math.abs(count) === 1 && !extending;
        this.pick(samples[entering ? 0 : clamp(index + count, 0, samples.length - 1)]);
        if (!extending)
            return;
        const shot = this.model.shot[this.sample];
        this.anchor = anchor;
        this.chooseRange({ from: Math.min(anchor, shot), to: Math.max(anchor, shot) + 1 });
    }

    /** @param {number} count */
    changeLane(count) {
        const lane = this.laneOf(this.sample);
        if (lane < 0)
            this.step(count, false);
        else if (this.lanes[lane + count])
            this.pick(this.nearest(this.lanes[lane + count], this.model.axis.at[this.model.shot[this.sample]]));
    }

    /** @param {number} from @param {number} wanted length */
    look(from, wanted) {
        const { axis, period } = this.model;
        const length = Math.min(Math.max(wanted, FEWEST_SHOTS_IN_VIEW * period), axis.length);
        const begin = clamp(from + (wanted - length) / 2, 0, axis.length - length);
        this.view = { from: begin, to: begin + length };
        this.paint();
    }

    /**
     * About the sample that is picked, if any.
     * @param {number} factor
     */
    zoom(factor) {
        const { from, to } = this.view;
        const middle = this.sample < 0 ? (from + to) / 2 : this.model.axis.at[this.model.shot[this.sample]];
        this.look(middle - (to - from) * factor / 2, (to - from) * factor);
    }

    /** To the range, if that is well within the view. */
    zoomIn() {
        const { left, right } = this.model.axis;
        const length = this.range ? right[this.range.to - 1] - left[this.range.from] : Infinity;
        if (this.range && length < 0.9 * (this.view.to - this.view.from))
            this.look(left[this.range.from], length);
        else
            this.zoom(1 / 4);
    }
}
