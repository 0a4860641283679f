// The first screen: alarms, the verdict, the shares, their leading sites, findings and warnings.
import { byId, fill, make } from './core/dom.js';
import { categoryShare, estimateIn } from './core/estimate.js';
import { IDLE, USER, activitiesIn, cellOf, findTable } from './core/model.js';
import { entryOf, sumOf } from './core/numbers.js';
import { categoryChip, placeText, shareBar, shareText } from './core/parts.js';
import { basisText, intervalText, percent } from './core/words.js';

const CAUSES_SHOWN = 7;
const SMALLEST_CAUSE = 0.005;

/** @typedef {{category: Category, share: Estimate, place: Place}} Cause */

/**
 * What does not change with the range.
 * @param {Model} model
 */
export function showRemarks(model) {
    const { views, verdict, findings, warnings, categories, filters, passed, showIdle } = model.data;
    const summary = views.find(view => view.name === 'summary');
    const headline = summary && summary.tables.length && summary.tables[0].title || 'No samples';
    byId('headline').textContent = headline;
    document.title = `${headline} · stackshot`;
    fill(byId('alarms'), findings.filter(finding => finding.alarm).map(alarm => make('p.alarm', alarm.text)));
    byId('verdict').hidden = !verdict.length;
    fill(byId('verdict'), verdict.map(({ text, next }) =>
        make('div.cause', make('p', text), make('p.hint', `Next: ${next}`))));
    const weighty = findings.filter(({ alarm, always }) => !alarm && always);
    fill(byId('findings'), weighty.map(({ category, text }) => make(`p.finding.${categories[category].name}`, text)));
    fill(byId('warnings'), warnings.map(warning => make('p.warning', make('b', 'Warning: '), warning)));
    byId('filters').hidden = !filters;
    byId('filters').textContent = `Only ${filters}. The shares are of this part: ` +
        `${percent(passed.fraction)} ${intervalText(passed)} of ${basisText(showIdle)}.`;
    byId('footer').textContent = `stackshot ${model.data.version}. The verdict, the tables and the trend ` +
        'are always of the whole run.';
}

/** @param {Model} model @param {ShotRange|null} range */
function showShares(model, range) {
    const { categories, confidence } = model.data;
    const shares = categories.map((_, index) => categoryShare(model, range, index));
    const active = shares.slice(0, IDLE).some(share => share.samples);
    const rows = categories.map((category, index) => {
        const share = shares[index];
        const apart = category.ofAll !== categories[0].ofAll;
        const row = make('tr', make('td', categoryChip(category)), make('td.number', shareText(share)),
            make('td.wide', apart ? make('small', `of ${basisText(true)}`) : shareBar(share, category.name)),
            make('td.number', share.threads.toFixed(1)));
        row.dataset.category = category.name;
        row.hidden = !active && !category.ofAll;
        return row;
    });
    const basis = `${basisText(categories[0].ofAll || !active)}, ${+(100 * confidence).toFixed(4)}% interval`;
    const summary = range ? null : findTable(model, 'summary');
    byId('shares').replaceChildren(
        make('table', make('tr', make('th'), make('th.number', 'share'), make('th', `of ${basis}`),
            make('th.number', 'threads')), ...rows),
        ...(summary ? summary.notes : []).map(note => make('p.hint', note)));
}

/** @param {Model} model @returns {Cause[]} */
function causesOfRun(model) {
    const table = findTable(model, 'sites');
    const { categories } = model.data;
    return !table ? [] : table.rows.map(row => ({
        category: categories.filter(({ name }) => name === cellOf(table, row, 'category').category)[0],
        share: /** @type {Estimate} */ (cellOf(table, row, 'share').estimate),
        place: /** @type {Place} */ (cellOf(table, row, 'site').place),
    }));
}

/**
 * As in the summary view, a wait is told apart by its line and caller, and user code is not.
 * @param {Model} model @param {ShotRange} range @returns {Cause[]}
 */
function causesOfRange(model, range) {
    const activities = activitiesIn(model, range);
    const active = activities.some(({ category, samples }) => samples && category !== IDLE);
    /** @type {Map<string, {category: number, place: Place, seconds: number}>} */
    const sites = new Map();
    const siteOf = activities.map(({ category, place, samples, seconds }) => {
        if (!samples || (active && category === IDLE))
            return null;
        const coarse = category === USER ? { ...place, line: null, caller: null } : place;
        const site = entryOf(sites, JSON.stringify([category, coarse]),
            () => ({ category, place: coarse, seconds: 0 }));
        site.seconds += seconds;
        return site;
    });
    const ranked = [...sites.values()].sort((a, b) => b.seconds - a.seconds);
    const least = SMALLEST_CAUSE * sumOf(ranked, site => site.seconds);
    return ranked.slice(0, CAUSES_SHOWN).filter((site, i) => !i || site.seconds >= least).map(site => {
        const category = model.data.categories[site.category];
        const share = estimateIn(model, range, category.ofAll,
            sample => siteOf[model.data.samples.activity[sample]] === site);
        return { category, share, place: site.place };
    });
}

/** @param {Model} model @param {ShotRange|null} range */
export function showSummary(model, range) {
    showShares(model, range);
    byId('findings').hidden = Boolean(range);
    const causes = range ? causesOfRange(model, range) : causesOfRun(model);
    const sites = findTable(model, 'sites');
    const waiting = causes.length && causes[0].category === model.data.categories[IDLE];
    byId('causes-title').textContent = (range ? waiting && 'Nothing was active. The threads wait in' :
        sites && sites.title) || 'Leading sites';
    byId('causes').replaceChildren(make('table', ...causes.map(cause => make('tr',
        make('td', categoryChip(cause.category)), make('td.number', shareText(cause.share)),
        make('td.wide.clipped', placeText(cause.place))))));
}
