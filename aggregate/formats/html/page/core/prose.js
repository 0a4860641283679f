// Sentences from the analysis, in which the advice for a command line becomes links.
import { link, make, request } from './dom.js';

const LINKED = /((?:stackshot )?--show [a-z]+(?:,[a-z]+)*|--by line|--within FUNCTION|[^\s()]+:\d+\b)/;

/**
 * The views that it names.
 * @param {string} text
 */
export function viewsIn(text) {
    const found = /--show ([a-z]+(?:,[a-z]+)*)/.exec(text);
    return found ? found[1].split(',') : [];
}

/** @param {Model} model @param {string} piece @returns {(Node|string)[]} */
function linksFor(model, piece) {
    const site = model.sites.get(piece);
    const views = viewsIn(piece);
    if (site)
        return [link(() => request({ site }), piece)];
    if (piece === '--by line')
        return [link(() => request({ lines: true }), 'the flame graph by line')];
    if (piece === '--within FUNCTION')
        return [link(() => request({ search: true }), 'a search of the flame graph')];
    if (!views.length || !views.every(name => model.whole.views.some(view => view.name === name)))
        return [piece];
    return views.flatMap((view, i) => [i ? ' and ' : '', link(() => request({ view }), `the ${view} tab`)]);
}

/** @param {Model} model @param {string} tag as for `make` @param {string} text */
export function prose(model, tag, text) {
    return make(tag, ...text.split(LINKED).flatMap((piece, i) => i % 2 ? linksFor(model, piece) : [piece]));
}
