// The first screen of a report: alarms, the verdict, the shares, their leading sites, and warnings.
import { button, byId, fill, make } from './core/dom.js';
import { cellOf, findTable } from './core/model.js';
import { cellContent, isNumeric, shareBar } from './core/parts.js';
import { prose } from './core/prose.js';
import { basisText, intervalText, percent } from './core/words.js';
import { nearestPrepared, optionsFor } from './selection.js';

/** How text draws a share. */
const TEXT_BAR = /^[#.]+$/;

/** @param {Report} report */
function headlineOf(report) {
    const summary = report.views.find(view => view.name === 'summary');
    return summary && summary.tables.length && summary.tables[0].title || 'No samples';
}

/** @param {Model} model @param {string} next */
function nextStep(model, next) {
    return prose(model, 'p.next', `Next: ${next.replace(/(^|; )stackshot --show/, '$1see --show')}`);
}

/** @param {Model} model @param {Report} report */
function showVerdict(model, { verdict, findings, warnings }) {
    const alarms = findings.filter(finding => finding.alarm).map(({ text }) => prose(model, 'p', text));
    const steps = new Set(verdict.filter(cause => cause.alarm).map(cause => cause.next));
    fill(byId('alarms'), alarms.length ?
        [make('div.alarm', ...alarms, ...[...steps].map(next => nextStep(model, next)))] : []);
    const causes = verdict.filter(cause => !cause.alarm);
    byId('verdict').hidden = !causes.length;
    fill(byId('verdict'), causes.map(({ text, next }, i) =>
        make('div.cause', prose(model, 'p', i ? `Also: ${text}` : text), nextStep(model, next))));
    fill(byId('findings'), findings.filter(finding => !finding.alarm).map(({ category, text }) =>
        prose(model, `p.finding.${model.data.categories[category].name}`, text)));
    fill(byId('warnings'), warnings.map(warning => prose(model, 'p.warning', `Warning: ${warning}`)));
}

/** @param {Model} model @param {Report} report */
function showFilters(model, { filters, passed, timed, showIdle, counted }) {
    const size = `${percent(passed.fraction)}${timed ? '' : ` ${intervalText(passed)}`}`;
    byId('filters').hidden = !filters;
    byId('filters').textContent = `Only ${filters}.` + (!passed.samples ? '' :
        ` The shares are of this part, which has ${size} of the run's ${basisText(showIdle).replace('all ', '')}.`) +
        (model.whole.counted && !counted ? ' Lock counts have no times, so only the whole run has them.' : '');
}

/** @param {Model} model @param {ViewTable} table @param {Row} row */
function summaryRow(model, table, row) {
    const category = cellOf(table, row, 'category').category || 'idle';
    const share = cellOf(table, row, 'share').estimate;
    const line = make('tr', ...row.cells.flatMap((cell, i) => {
        if (table.columns[i].title === null)
            return [];
        if (share && cell.text && TEXT_BAR.test(cell.text))
            return [make('td.wide', shareBar(share, category))];
        const kind = isNumeric(cell) ? 'td.number' : cell.place ? 'td.wide.place' : cell.text ? 'td.remark' : 'td';
        return [make(kind, cellContent(model, cell, false))];
    }));
    line.dataset.category = category;
    return line;
}

/** @param {Model} model @param {Report} report */
function showShares(model, report) {
    const shares = findTable(report, 'summary');
    const sites = findTable(report, 'sites');
    byId('summary').hidden = !shares;
    if (!shares)
        return;
    const level = `${+(100 * model.data.confidence).toFixed(4)}% interval`;
    const head = shares.columns.filter(({ title }) => title !== null).map(({ key, title }) =>
        make('th.number', key === 'share' ? `${title}, ${level}` : title || ''));
    byId('shares').replaceChildren(
        make('table', make('tr', ...head), ...shares.rows.map(row => summaryRow(model, shares, row))),
        ...shares.notes.map(note => prose(model, 'p.hint', note)));
    byId('causes-title').textContent = sites && sites.title || 'Leading sites';
    byId('causes').replaceChildren(make('table', ...sites ? sites.rows.map(row => summaryRow(model, sites, row)) : []));
}

/** @param {Model} model @param {Report} report */
export function showSummary(model, report) {
    byId('headline').textContent = byId('headline').title = headlineOf(report);
    byId('unprepared').hidden = true;
    showVerdict(model, report);
    showFilters(model, report);
    showShares(model, report);
}

/**
 * In place of all that, for a range that has no report.
 * @param {Model} model @param {ShotRange} range @param {(range: ShotRange) => void} chooseRange
 */
export function showUnprepared(model, range, chooseRange) {
    byId('headline').textContent = byId('headline').title = headlineOf(model.whole).replace(/: \d+ shots? of .*/, '');
    ['verdict', 'filters', 'summary'].forEach(id => byId(id).hidden = true);
    ['alarms', 'warnings'].forEach(id => fill(byId(id), []));
    byId('unprepared').hidden = false;
    const others = (model.whole.filters || '').replace(/ ?--(from|to) .*/, '');
    byId('unprepared').replaceChildren(
        make('p', 'The flame graph is of this range, but the page holds no verdict or tables for it. For those, run ' +
            'stackshot on the recording with ', make('code.code', `${others} ${optionsFor(model, range)}`.trim())),
        model.data.ranges.length ?
            button('Select the nearest range that has them', () => chooseRange(nearestPrepared(model, range))) : '');
}
