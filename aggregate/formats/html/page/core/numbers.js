// Small pieces of arithmetic.

/** @param {number} value @param {number} low @param {number} high */
export function clamp(value, low, high) {
    return Math.max(low, Math.min(value, high));
}

/** @template T @param {T[]} items @param {(item: T) => number} value */
export function sumOf(items, value) {
    return items.reduce((sum, item) => sum + value(item), 0);
}

/**
 * The first index for which `holds`, which then holds for all that follow; else `count`.
 * @param {number} count @param {(index: number) => boolean} holds
 */
export function firstIndex(count, holds) {
    let low = 0;
    for (let high = count; low < high;) {
        const middle = (low + high) >> 1;
        if (holds(middle))
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

/** @template K, V @param {Map<K, V>} map @param {K} key @param {() => V} create */
export function entryOf(map, key, create) {
    let value = map.get(key);
    if (value === undefined)
        map.set(key, value = create());
    return value;
}
