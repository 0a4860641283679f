// Reads the data that html.c packs into the page.
import { byId } from './dom.js';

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
    return {
        ...JSON.parse(new TextDecoder().decode(bytes.subarray(0, end))),
        shots: { stepUs: column(), weightNs: column(), run: column(), snapshot: column(), count: column() },
        samples: { threadStep: column(), activity: column(), cpu: column(), holder: column(), state: column() },
    };
}
