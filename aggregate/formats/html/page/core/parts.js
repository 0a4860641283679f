// Pieces that several sections of the page show.
import { chip, fill, link, make, request, stretch } from './dom.js';
import { fitName } from './names.js';
import { bytesText, counted, durationText, intervalText, percent, sourceText } from './words.js';

/** In characters. A tooltip has the whole name. */
const LONGEST_NAME = 60;
const LONGEST_CALLER = 40;

/** @param {Category} category */
export function categoryChip(category) {
    return chip(category.name, category.label);
}

/**
 * A bar with a whisker for the interval.
 * @param {Estimate} share @param {string} colour a class
 */
export function shareBar(share, colour) {
    return make(`span.bar.${colour}`, stretch(make('i.fill'), 0, share.fraction),
        stretch(make('i.whisker'), share.low, share.high - share.low));
}

/** @param {Estimate} share */
export function shareText(share) {
    return make('span.share', make('b', percent(share.fraction)), ' ', make('small', intervalText(share)));
}

/**
 * Leads to the site's lines, if any were sampled.
 * @param {Model} model @param {Site} site @param {...(Node|string)} children
 */
export function siteLink(model, site, ...children) {
    const known = model.sites.get(site.name);
    const file = site.file || known && known.file;
    if (!file || !(known || site.line))
        return make('span', ...children);
    const element = link(() => request({ site: { ...site, file } }), ...children);
    element.classList.add('site');
    return element;
}

/** @param {Model} model @param {Place} place */
function placeText(model, place) {
    const name = place.function || '[no stack]';
    const own = place.lineShare && place.line ? `${percent(place.lineShare)} at ` : '';
    const source = sourceText(place.file, place.line);
    const element = make('span.code', make('bdi.faint', place.program ? `${place.program}: ` : ''),
        place.call ? `${fitName(place.call, LONGEST_CALLER)} ‹ ` : '',
        siteLink(model, { name, file: place.file || '', line: place.line },
            make('bdi', fitName(name, LONGEST_NAME)), make('small', source ? ` ${own}${source}` : '')),
        make('span.faint', place.caller ? ` ‹ ${fitName(place.caller, LONGEST_CALLER)}` : ''));
    element.title = [place.call, `${name} ${source}`.trim(), place.caller].filter(Boolean).join('\n‹ ');
    return element;
}

/**
 * Leaf first, as in a debugger.
 * @param {Model} model @param {Stack} stack
 */
export function stackList(model, stack) {
    const lines = stack.frames.map(frame => {
        const where = frame.source || (frame.name.startsWith(`${frame.module}+`) ? '' : frame.module);
        const parts = [make('bdi', fitName(frame.name, 2 * LONGEST_NAME)),
            make('small', ` ${where}${frame.inline ? ' [inline]' : ''}`)];
        const line = make(frame.language ? 'li.script' : 'li', ...frame.line ? [siteLink(model, frame, ...parts)] :
            parts);
        line.title = `${frame.name}\n${frame.file}`.trim();
        return line;
    }).reverse();
    if (stack.cut || !lines.length)
        lines.push(make('li.faint', stack.cut ? `[cut: ${stack.cut}]` : '[no stack]'));
    const list = make('ol.stack');
    fill(list, lines);
    list.setAttribute('start', '0');
    return list;
}

/** @param {Cell} cell */
export function isNumeric(cell) {
    return ['estimate', 'count', 'number', 'duration', 'bytes'].some(type => type in cell);
}

/** @param {Model} model @param {Cell} cell @param {boolean} brief @returns {Node|string} */
export function cellContent(model, cell, brief) {
    const { estimate, count, number, duration } = cell;
    const category = model.data.categories.find(({ name }) => name === cell.category);
    if (estimate) {
        const element = brief ? make('span', percent(estimate.fraction)) : shareText(estimate);
        element.title = `${intervalText(estimate)}, ${counted(estimate.samples, 'sample')}`;
        element.classList.toggle('faint', !estimate.fraction);
        return element;
    }
    if (category)
        return chip(category.name, cell.label || category.label);
    if (cell.place)
        return placeText(model, cell.place);
    if (typeof number === 'number')
        return number.toFixed(1);
    if (typeof duration === 'number')
        return durationText(duration);
    if (cell.bytes !== undefined)
        return bytesText(cell.bytes);
    if (cell.flag !== undefined)
        return cell.flag ? 'yes' : 'no';
    if (count !== undefined)
        return String(count);
    const text = cell.counts ? cell.counts.join(', ') : cell.text || '';
    const element = make('bdi', text.includes('::') ? fitName(text, LONGEST_NAME) : text);
    if (element.textContent !== text)
        element.title = text;
    return element;
}
