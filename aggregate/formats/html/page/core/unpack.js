// Reads the data that html.c packs into the page.
import { byId } from './dom.js';

const NEWLINE = 10;

/**
 * Gives a function that reads the next column; see columns.h.
 * @param {Uint8Array} bytes
 */
function columnReader(bytes) {
    let at = 0;
    const next = () => {
        let value = 0;
        let scale = 1;
        for (; bytes[at] >= 128; scale *= 128)
            value += (bytes[at++] - 128) * scale;
        return value + bytes[at++] * scale - 1;
    };
    return () => {
        const values = new Float64Array(next());
        for (let i = 0; i < values.length; i++)
            values[i] = next();
        return values;
    };
}

/** @returns {Promise<Payload>} */
export async function unpack() {
    const text = atob(byId('data').textContent || '');
    const packed = new Uint8Array(text.length);
    for (let i = 0; i < packed.length; i++)
        packed[i] = text.charCodeAt(i);
    const stream = /** @type {ReadableStream} */ (new Response(packed).body);
    const inflated = new Response(stream.pipeThrough(new DecompressionStream('deflate')));
    const bytes = new Uint8Array(await inflated.arrayBuffer());
    const end = bytes.indexOf(0);
    const column = columnReader(bytes.subarray(end + 1));
    /** @type {Uint8Array[]} */
    const lines = [];
    let at = 0;
    for (let next; (next = bytes.subarray(at, end).indexOf(NEWLINE)) >= 0; at += next + 1)
        lines.push(bytes.subarray(at, at + next));
    const parse = (/** @type {Uint8Array} */ json) => JSON.parse(new TextDecoder().decode(json));
    return {
        ...parse(bytes.subarray(at, end)),
        readRange: (/** @type {number} */ index) => parse(lines[index]),
        shots: { stepUs: column(), weightNs: column(), run: column(), count: column() },
        samples: { threadStep: column(), activity: column(), cpu: column(), holder: column(), state: column() },
    };
}
