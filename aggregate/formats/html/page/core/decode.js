// Turns the compact lists that id_table.c, tables.c and results.c write into objects.
import { sourceText } from './words.js';

const COLUMN_WORDS = 3;

/** @param {Payload} data @param {TextId} id */
export function textOf(data, id) {
    return id < 0 ? null : data.texts[id];
}

/** @param {Payload} data @returns {Stack[]} */
export function decodeStacks(data) {
    const text = (/** @type {TextId} */ id) => textOf(data, id) || '';
    const frames = data.frames.map(([name, file, line, module, inline, language]) => ({
        name: text(name), file: text(file), line, source: sourceText(text(file), line),
        module: text(module), inline: inline > 0, language: text(language),
    }));
    return data.stacks.map(ids => ({ cut: text(ids[0]), frames: ids.slice(1).map(id => frames[id]) }));
}

/** @param {Payload} data @param {PackedCell} packed @returns {Cell} */
function decodeCell(data, packed) {
    if (!packed)
        return {};
    const [typeId, value, ...rest] = packed;
    const type = data.texts[typeId];
    if (type === 'estimate')
        return { estimate: { fraction: value / 1000, low: rest[0] / 1000, high: rest[1] / 1000, samples: rest[2] } };
    if (type === 'category')
        return { category: data.texts[value], label: textOf(data, rest[0]) };
    if (type === 'place') {
        const [call, name, file, line, caller, program] = data.places[value];
        return {
            place: {
                call: textOf(data, call), function: textOf(data, name), file: textOf(data, file), line,
                caller: textOf(data, caller), program: textOf(data, program), lineShare: (rest[0] || 0) / 1000,
            },
        };
    }
    return { [type]: type === 'text' ? textOf(data, value) : type === 'number' ? value / 10 : value };
}

/** @param {Payload} data @param {PackedTable} packed @returns {ViewTable} */
export function decodeTable(data, [key, title, layout, branch, total, notes, rows]) {
    const words = data.layouts[layout];
    const columns = [];
    for (let at = 0; at < words.length; at += COLUMN_WORDS)
        columns.push({ key: textOf(data, words[at]), title: textOf(data, words[at + 1]), brief: words[at + 2] > 0 });
    return {
        key: textOf(data, key), title: textOf(data, title), columns, branch: branch > 0, total,
        notes: notes.map(id => data.texts[id]),
        rows: rows.map(([heading, tables, ...cells]) => ({
            heading: textOf(data, heading),
            tables: tables.map(table => decodeTable(data, table)),
            cells: cells.map(cell => decodeCell(data, cell)),
        })),
    };
}

/** @param {Payload} data @param {PackedReport} packed @returns {Report} */
export function decodeReport(data, packed) {
    return {
        ...packed,
        passed: /** @type {Estimate} */ (decodeCell(data, packed.passed).estimate),
        views: packed.views.map(view => ({ ...view, tables: view.tables.map(table => decodeTable(data, table)) })),
    };
}
