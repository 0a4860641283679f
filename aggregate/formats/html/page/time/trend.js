// The trend view's shares as lines, each in the band of its interval. A row of it can be selected.
import { byId, fill, make, onKeys } from '../core/dom.js';
import { IDLE, cellOf, labelledCategories } from '../core/model.js';
import { clamp } from '../core/numbers.js';
import { categoryChip } from '../core/parts.js';
import { intervalText, momentText, percent } from '../core/words.js';
import { roundStep, shotAt } from './axis.js';

const CHART = { height: 190, top: 20, bottom: 22 };
const NAME = { width: 120, height: 14 };
const FAINTEST_TREND = 0.02;
const TREND_TICK_SPACING = 150;

/** @param {string} name @param {Record<string, string|number>} attributes @param {...(Node|string)} children */
function svgShape(name, attributes, ...children) {
    const element = document.createElementNS('http://www.w3.org/2000/svg', name);
    Object.entries(attributes).forEach(([key, value]) => element.setAttribute(key, String(value)));
    element.append(...children);
    return element;
}

/** @param {number} fraction */
function trendY(fraction) {
    return CHART.top + (1 - fraction) * (CHART.height - CHART.top - CHART.bottom);
}

export class Trend {
    /** @param {Model} model @param {ViewTable} table @param {(range: ShotRange) => void} chooseRange */
    constructor(model, table, chooseRange) {
        const seconds = (/** @type {Row} */ row, /** @type {string} */ key) => cellOf(table, row, key).duration || 0;
        const offset = (model.data.firstSampleUs - model.data.originUs) / 1e6 - seconds(table.rows[0], 'after_s');
        this.model = model;
        this.labelled = labelledCategories(model);
        this.chooseRange = chooseRange;
        this.rows = table.rows.map(row => ({
            from: offset + seconds(row, 'after_s'), to: offset + seconds(row, 'after_s') + seconds(row, 'span_s'),
            // One with no samples has an interval that says nothing.
            shares: model.data.categories.map(({ name }) => cellOf(table, row, name).estimate)
                .map(share => share && (share.low > 0 || share.high < 1) ? share : undefined),
        }));
        this.categories = [...model.data.categories.keys()].filter(i => (i !== IDLE || model.whole.showIdle) &&
            this.rows.some(({ shares: { [i]: share } }) => share && share.fraction >= FAINTEST_TREND));
        this.from = this.rows[0].from;
        this.span = this.rows[this.rows.length - 1].to - this.from || 1;
        this.left = this.width = 0;
        this.cursor = -1;
        /** @type {ShotRange|null} */
        this.range = null;
        byId('trend-section').hidden = false;
        fill(byId('trend-legend'), [...this.categories.map(i => categoryChip(this.labelled[i])),
            make('span', 'bands are intervals')]);
        fill(byId('trend-notes'), table.notes.map(note => make('p.hint', note.replace(/^\* /, ''))));
        this.listen();
    }

    listen() {
        const chart = byId('trend');
        const pointAt = (/** @type {MouseEvent} */ event) => {
            const x = event.clientX - chart.getBoundingClientRect().left;
            const distances = this.rows.map(({ from, to }) => Math.max(this.xOf(from) - x, x - this.xOf(to)));
            this.point(distances.indexOf(Math.min(...distances)));
        };
        chart.addEventListener('pointermove', pointAt);
        chart.addEventListener('click', event => {
            pointAt(event);
            this.choose();
        });
        chart.addEventListener('focus', () => this.point(this.cursor));
        onKeys(chart, {
            ArrowLeft: () => this.point(this.cursor - 1), ArrowRight: () => this.point(this.cursor + 1),
            Home: () => this.point(0), End: () => this.point(Infinity), Enter: () => this.choose(),
        });
    }

    /** @param {number} seconds */
    xOf(seconds) {
        return this.left + (seconds - this.from) / this.span * (this.width - this.left);
    }

    /** @param {number} index of the category @param {{x: number, y: number}[]} names where others' stand */
    line(index, names) {
        const category = this.labelled[index];
        const points = this.rows.flatMap(({ from, to, shares: { [index]: share } }) =>
            share ? [{ x: this.xOf((from + to) / 2), share }] : []);
        const peak = points.reduce((best, point) => point.share.fraction > best.share.fraction ? point : best);
        const along = (/** @type {'low'|'high'|'fraction'} */ key) =>
            points.map(({ x, share }) => `${x},${trendY(share[key])}`);
        const name = {
            x: clamp(peak.x, this.left + 30, this.width - 30), y: Math.max(trendY(peak.share.fraction) - 8, 10),
        };
        while (names.some(({ x, y }) => Math.abs(x - name.x) < NAME.width && Math.abs(y - name.y) < NAME.height))
            name.y += peak.share.fraction < 0.5 ? -NAME.height : NAME.height;
        names.push(name);
        return svgShape('g', { class: category.name },
            svgShape('polygon', { class: 'band', points: [...along('high'), ...along('low').reverse()].join(' ') }),
            svgShape('polyline', { points: along('fraction').join(' ') }),
            svgShape('text', { ...name, class: 'name' }, category.label),
            ...points.map(({ x, share }) => svgShape('circle', { cx: x, cy: trendY(share.fraction), r: 3 })));
    }

    /** @param {string} name a class @param {number} from @param {number} to in pixels */
    column(name, from, to) {
        return svgShape('rect', { class: name, x: from, y: 1, width: Math.max(to - from, 0), height: trendY(0) });
    }

    paint() {
        this.width = byId('trend').clientWidth;
        this.left = byId('lane-names').clientWidth;
        const chart = svgShape('svg', { width: this.width, height: CHART.height, 'aria-hidden': 'true' });
        for (const fraction of [0, 0.25, 0.5, 0.75, 1]) {
            chart.append(svgShape('path', { class: 'rule', d: `M${this.left} ${trendY(fraction)}H${this.width}` }),
                svgShape('text', { x: this.left - 8, y: trendY(fraction) + 4, 'text-anchor': 'end' },
                    `${100 * fraction}%`));
        }
        const step = roundStep(this.span * TREND_TICK_SPACING / Math.max(this.width - this.left, TREND_TICK_SPACING));
        for (let at = step * Math.round(this.from / step); at < this.from + this.span - step / 3; at += step) {
            if (at > this.from - step / 10)
                chart.append(svgShape('text', { x: this.xOf(at), y: CHART.height - 4 },
                    momentText(this.model, at, step)));
        }
        /** @type {{x: number, y: number}[]} */
        const names = [];
        chart.append(...this.categories.map(index => this.line(index, names)));
        if (this.range) {
            chart.append(this.column('outside', this.left - 4, this.xOf(this.model.time[this.range.from]) - 4),
                this.column('outside', this.xOf(this.model.time[this.range.to - 1]) + 4, this.width));
        }
        if (this.cursor >= 0) {
            const { from, to } = this.rows[this.cursor];
            chart.append(this.column('cursor', this.xOf(from) - 4, this.xOf(to) + 4));
        }
        fill(byId('trend'), [chart]);
    }

    /** @param {ShotRange|null} range */
    setRange(range) {
        this.range = range;
        this.paint();
    }

    /** @param {number} wanted row */
    point(wanted) {
        const index = clamp(wanted, 0, this.rows.length - 1);
        if (index === this.cursor)
            return;
        const { from, shares } = this.rows[this.cursor = index];
        const told = this.categories.flatMap(i => {
            const share = shares[i];
            return share ?
                [`${this.labelled[i].label} ${percent(share.fraction)} ${intervalText(share)}`] : [];
        });
        byId('trend-detail').textContent =
            `From ${momentText(this.model, from, this.span / 200)}: ${told.join(', ') || 'nothing was active'}`;
        this.paint();
    }

    choose() {
        const [row, next] = this.rows.slice(this.cursor);
        const range = { from: shotAt(this.model, row.from), to: shotAt(this.model, next ? next.from : Infinity) };
        if (range.from < range.to)
            this.chooseRange(range);
    }
}
