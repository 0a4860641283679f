// Shortens the names of functions so that their useful end stays, as views/fit.c does for text.

/**
 * These brackets are no template's: operator<<, Rust's <T as Trait>, and Python's f.<lambda>.
 * @param {string} name
 */
export function withoutTemplates(name) {
    let depth = 0;
    return name.replace(/operator[<>=-]*|->|[^]/g, (piece, at) => {
        if (piece === '<' && at > 0 && (depth || name[at - 1] !== '.'))
            return depth++ ? '' : '<';
        if (piece === '>' && depth)
            return --depth ? '' : '>';
        return depth ? '' : piece;
    });
}

/**
 * Gives up template arguments first, and then the outer scopes. The rest may still be too long.
 * @param {string} name @param {number} width in characters
 */
export function shortName(name, width) {
    if (name.length <= width)
        return name;
    // A lambda says nothing without the function that it is in.
    const scopes = withoutTemplates(name).split(/(?<=::|\w\.(?=[A-Z]\w|\w+$))(?!operator\(\)|\{lambda|so\b|\d)/);
    let fitted = scopes.join('');
    for (let first = 1; fitted.length > width && first < scopes.length; first++)
        fitted = (scopes[first].length < width ? '…' : '') + scopes.slice(first).join('');
    return fitted;
}

/**
 * Likewise, and last of all the end.
 * @param {string} name @param {number} width
 */
export function fitName(name, width) {
    const short = shortName(name, width);
    return short.length <= width ? short : `${short.slice(0, width - 1)}…`;
}
