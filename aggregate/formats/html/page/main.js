// Starts the page, and keeps its sections on the same range and theme.
import { byId, control, make } from './core/dom.js';
import { findTable, ranksOf, readModel } from './core/model.js';
import { unpack } from './core/unpack.js';
import { counted, momentText } from './core/words.js';
import { Flame } from './flame/flame.js';
import { reportOf, snapped } from './selection.js';
import { listenToSource, showSource } from './source.js';
import { showSummary, showUnprepared } from './summary.js';
import { Tabs } from './tabs.js';
import { HeatMap } from './time/heat.js';
import { Timeline } from './time/timeline.js';
import { Trend } from './time/trend.js';

/** @param {Model} model @param {ShotRange|null} range @param {Report|null} report */
function showRange(model, range, report) {
    byId('range').hidden = !range;
    if (!range)
        return;
    const [from, to] = [model.time[range.from], model.time[range.to - 1]];
    const ends = [from, to].map(time => momentText(model, time, (to - from) / 50));
    const shots = report ? counted(report.shots, 'shot') :
        counted(range.to - range.from, model.data.stride > 1 ? 'kept shot' : 'shot');
    byId('range-text').textContent = `Only ${ends.join(' to ')}: ${shots}`;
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

/**
 * The verdict above a chart changes its height with the range, and the chart should stay where it is.
 * @param {() => void} change
 */
function keepInPlace(change) {
    const section = document.activeElement && document.activeElement.closest('section');
    const before = section && section.getBoundingClientRect().top;
    change();
    if (section && !section.hidden)
        scrollBy(0, section.getBoundingClientRect().top - Number(before));
}

/**
 * The charts of the whole run, on which a range is chosen.
 * @param {Model} model @param {(range: ShotRange|null) => void} chooseRange
 */
function makeCharts(model, chooseRange) {
    const ranks = ranksOf(model);
    const trend = findTable(model.whole, 'trend');
    byId('timeline-section').hidden = model.data.dumped;
    return model.data.dumped ? [] : [
        new Timeline(model, chooseRange),
        ...ranks.length > 1 && model.time.length ? [new HeatMap(model, ranks, chooseRange)] : [],
        ...trend && trend.rows.length > 1 && (ranks.length > 1 || model.axis.breaks.length) ?
            [new Trend(model, trend, chooseRange)] : [],
    ];
}

class Page {
    /** @param {Model} model */
    constructor(model) {
        this.model = model;
        /** @type {ShotRange|null} */
        this.range = null;
        /**
         * Before it snapped.
         * @type {ShotRange|null}
         */
        this.wanted = null;
        this.tabs = new Tabs(model);
        this.flame = new Flame(model);
        this.charts = makeCharts(model, range => this.choose(range));
        byId('range-clear').addEventListener('click', () => this.choose(null));
        byId('snap').addEventListener('change', () => this.choose(this.wanted));
        document.addEventListener('request', event => this.serve(/** @type {CustomEvent} */ (event).detail));
        listenToSource();
        this.choose(null);
    }

    /** @param {ShotRange|null} wanted */
    choose(wanted) {
        const { model } = this;
        const near = wanted && snapped(model, wanted);
        const range = this.range = near && near.to - near.from < model.time.length ? near : null;
        const report = reportOf(model, range);
        this.wanted = wanted;
        keepInPlace(() => {
            showRange(model, range, report);
            if (report)
                showSummary(model, report);
            else if (range)
                showUnprepared(model, range, other => this.choose(other));
            this.tabs.show(report);
            this.flame.show(range);
        });
        this.charts.forEach(chart => chart.setRange(range));
    }

    /** @param {PageRequest} request */
    serve({ site, view, lines }) {
        if (site) {
            showSource(this.model, site, this.range, control('with-idle').checked);
        } else if (view) {
            this.tabs.pick(view);
            byId('tables-section').scrollIntoView();
        } else {
            byId('flame-section').scrollIntoView();
            if (lines)
                this.flame.showLeafLines();
            byId(lines ? 'flame' : 'search').focus({ preventScroll: true });
        }
    }

    paint() {
        this.charts.forEach(chart => chart.paint());
        this.flame.paint();
    }
}

/** @param {Payload} data */
function start(data) {
    followLooks(() => page.paint());
    document.getElementsByTagName('main')[0].hidden = false;
    const page = new Page(readModel(data));
    document.title = `${byId('headline').textContent} · stackshot`;
    byId('footer').textContent = `stackshot ${data.version}`;
    // Only now is it known whether the page needs a scroll bar, and so how wide it is.
    page.paint();
    document.body.dataset.state = 'ready';
}

byId('loading').hidden = true;
unpack().then(start).catch(error => {
    document.body.dataset.state = 'failed';
    byId('alarms').append(make('p.alarm', 'This report cannot be shown. The file may be cut short or damaged, or ' +
        `the browser older than Chrome 86, Firefox 113 or Safari 16.4. (${error})`));
    throw error;
});
