// Puts numbers and names into words.

/** @param {number} fraction */
export function percent(fraction) {
    return `${(100 * fraction).toFixed(1)}%`;
}

/** @param {Estimate} estimate */
export function intervalText(estimate) {
    return `[${(100 * estimate.low).toFixed(1)}, ${(100 * estimate.high).toFixed(1)}]`;
}

/** @param {number} count @param {string} noun */
export function counted(count, noun) {
    return `${count.toLocaleString('en')} ${noun}${count === 1 ? '' : 's'}`;
}

/** @param {number} seconds */
export function durationText(seconds) {
    /** @type {[number, string][]} */
    const units = [[86400, 'd'], [3600, 'h'], [60, 'min'], [1, 's'], [1e-3, 'ms'], [1e-6, 'µs'], [1e-9, 'ns']];
    const [size, name] = units.find(unit => seconds >= unit[0]) || [1, 's'];
    return `${Number((seconds / size).toPrecision(3))} ${name}`;
}

/** @param {number} bytes */
export function bytesText(bytes) {
    const units = ['B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB', 'EiB'];
    const power = Math.max(units.findIndex((_, i) => Math.abs(bytes) < 999.5 * 1024 ** i), 0);
    return `${Number((bytes / 1024 ** power).toPrecision(3))} ${units[power]}`;
}

/**
 * A moment, as finely as tells it from others that are `step` seconds away.
 * @param {Model} model @param {number} seconds since the run began @param {number} step
 */
export function momentText(model, seconds, step) {
    const span = model.time[model.time.length - 1] || 0;
    const digits = Math.min(Math.max(Math.ceil(-Math.log10(step) - 1e-6), 0), 3);
    if (span < 600)
        return `${Math.max(seconds, 0).toFixed(digits)} s`;
    const date = new Date(model.data.originUs / 1000 + 1000 * seconds);
    const day = span > 6 * 3600 ? date.toDateString().slice(4, 11) : '';
    const fraction = (date.getMilliseconds() / 1000).toFixed(3).slice(1, digits ? 2 + digits : 1);
    return day + date.toTimeString().slice(0, step < 60 ? 8 : 5) + fraction;
}

/** @param {string|null} file @param {number|null} line */
export function sourceText(file, line) {
    return file ? file.slice(file.lastIndexOf('/') + 1) + (line ? `:${line}` : '') : '';
}

/** @param {Model} model @param {number} index */
export function threadText(model, index) {
    const { process, tid, name } = model.data.threads[index];
    const { rank } = model.data.processes[process];
    return `${rank < 0 ? '' : `rank ${rank} · `}${name} ${tid}`;
}

/** @param {boolean} ofAll */
export function basisText(ofAll) {
    return ofAll ? 'all thread time' : 'active time';
}
