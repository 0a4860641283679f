// Starts the page, and keeps its sections on the same range and theme.
import { byId, make } from './core/dom.js';
import { findTable, ranksOf, readModel } from './core/model.js';
import { unpack } from './core/unpack.js';
import { counted, momentText } from './core/words.js';
import { Flame } from './flame/flame.js';
import { showRemarks, showSummary } from './summary.js';
import { showTables } from './tables.js';
import { HeatMap } from './time/heat.js';
import { Timeline } from './time/timeline.js';
import { showTrend } from './time/trend.js';

/** @param {Model} model @param {ShotRange|null} range */
function showRange(model, range) {
    byId('range').hidden = !range;
    if (!range)
        return;
    const [from, to] = [model.time[range.from], model.time[range.to - 1]];
    const ends = [from, to].map(time => momentText(model, time, (to - from) / 50));
    byId('range-text').textContent = `Only ${ends.join(' to ')}: ${counted(range.to - range.from, 'shot')}`;
}

/** @param {() => void} repaint for what is drawn in the theme's colours, or to the page's width */
function followLooks(repaint) {
    const dark = matchMedia('(prefers-color-scheme: dark)');
    const setTheme = (/** @type {boolean} */ wanted) => document.documentElement.classList.toggle('dark', wanted);
    const change = (/** @type {boolean} */ wanted) => {
        setTheme(wanted);
        repaint();
    };
    setTheme(dark.matches);
    dark.addEventListener('change', () => change(dark.matches));
    byId('theme').addEventListener('click', () => change(!document.documentElement.classList.contains('dark')));
    addEventListener('resize', repaint);
}

/** @param {Payload} data */
function start(data) {
    const model = readModel(data);
    /** @type {(() => void)[]} */
    const painters = [];
    followLooks(() => painters.forEach(paint => paint()));
    document.getElementsByTagName('main')[0].hidden = false;
    const chooseRange = (/** @type {ShotRange|null} */ range) => {
        showRange(model, range);
        showSummary(model, range);
        flame.show(range);
        if (!data.dumped)
            timeline.setRange(range);
    };
    showRemarks(model);
    showTables(model);
    const flame = new Flame(model);
    const timeline = new Timeline(model, chooseRange);
    byId('timeline-section').hidden = data.dumped;
    if (!data.dumped)
        painters.push(() => timeline.paint());
    const ranks = ranksOf(model);
    if (ranks.length > 1 && model.time.length) {
        const heat = new HeatMap(model, ranks, chooseRange);
        painters.push(() => heat.paint());
    }
    const trend = findTable(model, 'trend');
    if (trend && trend.rows.length > 1 && (ranks.length > 1 || model.axis.breaks.length))
        painters.push(() => showTrend(model, trend));
    byId('range-clear').addEventListener('click', () => chooseRange(null));
    chooseRange(null);
    // Only now is it known whether the page needs a scroll bar, and so how wide it is.
    painters.forEach(paint => paint());
    document.body.dataset.state = 'ready';
}

unpack().then(start).catch(error => {
    document.body.dataset.state = 'failed';
    byId('alarms').append(make('p.alarm', 'This report cannot be shown. The file may be damaged, or the ' +
        `browser older than Chrome 86, Firefox 113 or Safari 16.4. (${error})`));
    throw error;
});
