// The lines of one function with their shares, and their text if the page was made with --source.
import { byId, fill, make, stretch } from './core/dom.js';
import { IDLE, activitiesIn } from './core/model.js';
import { fitName } from './core/names.js';
import { entryOf, sumOf } from './core/numbers.js';
import { basisText, percent, sourceText } from './core/words.js';

/** As in sources.c. */
const SOURCE_CONTEXT = 5;
const LONGEST_TITLE = 70;

/** @typedef {{self: number, total: number, categories: number[]}} LineTime */

/**
 * The time on each line of a file. As under --by line, recursion counts once.
 * @param {Model} model @param {Activity[]} activities @param {string} file
 */
function timeByLine(model, activities, file) {
    /** @type {Map<number, LineTime>} */
    const lines = new Map();
    for (const { stack: { frames }, category, seconds } of activities) {
        const leaf = frames[frames.length - 1];
        for (const line of new Set(frames.filter(frame => frame.file === file).map(frame => frame.line))) {
            const time = entryOf(lines, line, () =>
                ({ self: 0, total: 0, categories: model.data.categories.map(() => 0) }));
            time.total += seconds;
            time.categories[category] += seconds;
            time.self += leaf.file === file && leaf.line === line ? seconds : 0;
        }
    }
    return lines;
}

/** @param {Model} model @param {LineTime} time @param {number} most that any line has */
function lineBar(model, time, most) {
    let left = 0;
    return make('span.bar', ...time.categories.flatMap((seconds, i) => !seconds ? [] :
        [stretch(make(`i.fill.${model.data.categories[i].name}`), (left += seconds / most) - seconds / most,
            seconds / most)]));
}

/** @param {Model} model @param {Site} site */
function showSourceRemark(model, site) {
    const { sources } = model.data;
    const source = sources && sources.find(({ file }) => file === site.file);
    const remark = byId('source-remark');
    remark.className = source ? 'warning' : 'hint';
    remark.textContent = !sources ? 'This page holds no source text. To include it, make the page with --source DIR.' :
        source && source.remark ? `${site.file} ${source.remark}.${source.lines ? '' : ' Its text is left out.'}` : '';
    remark.hidden = !remark.textContent;
    return new Map(source && source.lines);
}

/** @param {Model} model @param {Site} site @param {ShotRange|null} range @param {boolean} showIdle */
export function showSource(model, site, range, showIdle) {
    const isIn = (/** @type {Frame} */ frame) => frame.file === site.file && frame.name === site.name;
    const isAt = (/** @type {Frame} */ frame) => isIn(frame) && (!site.line || frame.line === site.line);
    const seen = activitiesIn(model, range).filter(activity => activity.samples);
    const ofAll = showIdle || !seen.some(({ category, stack }) => category !== IDLE && stack.frames.some(isAt));
    const activities = seen.filter(({ category }) => ofAll || category !== IDLE);
    const whole = sumOf(activities, activity => activity.seconds) || 1;
    const times = timeByLine(model, activities, site.file);
    // A line that mostly waits would look harmless by its active time alone.
    const waits = timeByLine(model, ofAll ? [] : seen.filter(({ category }) => category === IDLE), site.file);
    const all = sumOf(seen, activity => activity.seconds);
    const own = new Set([site.line,
        ...seen.flatMap(({ stack }) => stack.frames.filter(isIn).map(frame => frame.line))]);
    own.delete(0);

    const texts = showSourceRemark(model, site);
    const near = [...own].flatMap(line =>
        Array.from({ length: 2 * SOURCE_CONTEXT + 1 }, (_, i) => line - SOURCE_CONTEXT + i));
    const shown = [...new Set(near)].filter(line => own.has(line) || texts.has(line)).sort((a, b) => a - b);
    const totalOf = (/** @type {number} */ line) => (times.get(line) || { total: 0 }).total;
    const most = shown.reduce((largest, line) => Math.max(largest, totalOf(line)), 0);
    const marked = site.line || [...own].sort((a, b) => totalOf(b) - totalOf(a))[0];
    const waited = shown.some(line => waits.has(line));
    const rows = shown.map((line, i) => {
        const [time, wait] = [times.get(line), waits.get(line)];
        const row = make('tr', make('td.number', time ? percent(time.total / whole) : ''),
            make('td.number.faint', time && time.self ? percent(time.self / whole) : ''),
            make('td.line-bar', time ? lineBar(model, time, most) : ''),
            make('td.number', wait ? percent(wait.total / all) : ''), make('td.number.faint', String(line)),
            make('td.code.wide', make('bdi', texts.get(line) || '')));
        row.classList.toggle('marked', line === marked);
        row.classList.toggle('apart', texts.size > 0 && i > 0 && shown[i - 1] !== line - 1);
        return row;
    });
    const table = make('table');
    fill(table, [make('tr', make('th.number', 'total'), make('th.number', 'self'), make('th'),
        make('th.number', waited ? 'idle' : ''), make('th.number', 'line'), make('th')), ...rows]);
    fill(byId('source-lines'), [table]);
    byId('source-title').textContent = `${fitName(site.name, LONGEST_TITLE)} · ${sourceText(site.file, 0)}`;
    byId('source-title').title = `${site.name}\n${site.file}`;
    byId('source-basis').textContent = `Shares of ${basisText(ofAll)}${range ? ' in the selected range' : ''}. ` +
        `The total includes what the line calls.${waited ? ' Idle waits are shares of all thread time.' : ''}`;
    /** @type {HTMLDialogElement} */ (byId('source')).showModal();
    rows.filter((_, i) => shown[i] === marked).forEach(row => row.scrollIntoView({ block: 'center' }));
}

/** It closes by its button, by Esc, and by a click beside it. */
export function listenToSource() {
    const dialog = /** @type {HTMLDialogElement} */ (byId('source'));
    byId('source-close').addEventListener('click', () => dialog.close());
    dialog.addEventListener('click', ({ target, clientX: x, clientY: y }) => {
        const { left, right, top, bottom } = dialog.getBoundingClientRect();
        if (target === dialog && (x < left || x > right || y < top || y > bottom))
            dialog.close();
    });
}
