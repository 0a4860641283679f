// The trend view's shares as lines, each in the band of its interval.
import { byId, fill, make } from '../core/dom.js';
import { IDLE, cellOf } from '../core/model.js';
import { categoryChip } from '../core/parts.js';
import { intervalText, momentText, percent } from '../core/words.js';
import { roundStep } from './axis.js';

const CHART = { height: 190, left: 150, right: 0, top: 20, bottom: 22 };
const FAINTEST_TREND = 0.02;

/** @param {string} name @param {Record<string, string|number>} attributes @param {...(Node|string)} children */
function shape(name, attributes, ...children) {
    const element = document.createElementNS('http://www.w3.org/2000/svg', name);
    Object.entries(attributes).forEach(([key, value]) => element.setAttribute(key, String(value)));
    element.append(...children);
    return element;
}

/** @param {number} fraction */
function trendY(fraction) {
    return CHART.top + (1 - fraction) * (CHART.height - CHART.top - CHART.bottom);
}

/** @param {Model} model @param {ViewTable} table @param {Category} category @param {(seconds: number) => number} xOf */
function trendLine(model, table, category, xOf) {
    const points = table.rows.map(row => ({
        after: cellOf(table, row, 'after_s').duration || 0,
        x: xOf((cellOf(table, row, 'after_s').duration || 0) + (cellOf(table, row, 'span_s').duration || 0) / 2),
        share: /** @type {Estimate} */ (cellOf(table, row, category.name).estimate),
    })).filter(({ share }) => share.low > 0 || share.high < 1);
    const fractions = points.map(({ share }) => share.fraction);
    const peak = fractions.indexOf(Math.max(...fractions));
    if (!(fractions[peak] >= FAINTEST_TREND))
        return null;
    const along = (/** @type {'low'|'high'|'fraction'} */ key) =>
        points.map(({ x, share }) => `${x},${trendY(share[key])}`);
    return shape('g', { class: category.name },
        shape('polygon', { class: 'band', points: [...along('high'), ...along('low').reverse()].join(' ') }),
        shape('polyline', { points: along('fraction').join(' ') }),
        shape('text', { x: points[peak].x, y: Math.max(trendY(points[peak].share.fraction) - 8, 10), class: 'name' },
            category.label),
        ...points.map(({ after, x, share }) => shape('circle', { cx: x, cy: trendY(share.fraction), r: 3 },
            shape('title', {}, `From ${momentText(model, after, 0.01)}: ${category.label} ` +
                `${percent(share.fraction)} ${intervalText(share)}`))));
}

/** @param {Model} model @param {ViewTable} table */
export function showTrend(model, table) {
    byId('trend-section').hidden = false;
    const width = byId('trend').clientWidth;
    const last = table.rows[table.rows.length - 1];
    const span = (cellOf(table, last, 'after_s').duration || 0) + (cellOf(table, last, 'span_s').duration || 0) || 1;
    const xOf = (/** @type {number} */ seconds) => CHART.left + seconds / span * (width - CHART.left - CHART.right);
    const chart = shape('svg',
        { width, height: CHART.height, role: 'img', 'aria-label': 'Trend. The table has its numbers.' });
    for (const fraction of [0, 0.25, 0.5, 0.75, 1]) {
        chart.append(shape('path', { class: 'rule', d: `M${xOf(0)} ${trendY(fraction)}H${xOf(span)}` }),
            shape('text', { x: CHART.left - 8, y: trendY(fraction) + 4, 'text-anchor': 'end' }, `${100 * fraction}%`));
    }
    const step = roundStep(span / 7);
    for (let at = 0; at < span - step / 3; at += step)
        chart.append(shape('text', { x: xOf(at), y: CHART.height - 4 }, momentText(model, at, step)));
    const legend = [];
    for (const [index, category] of model.data.categories.entries()) {
        const line = index !== IDLE || model.data.showIdle ? trendLine(model, table, category, xOf) : null;
        if (line) {
            chart.append(line);
            legend.push(categoryChip(category));
        }
    }
    fill(byId('trend-legend'), [...legend, make('span', 'bands are intervals')]);
    fill(byId('trend'), [chart, ...table.notes.map(note => make('p.hint', note.replace(/^\* /, '')))]);
}
