// Finds words in a flame graph: in all that a box shows or stands for.
import { withoutTemplates } from '../core/names.js';
import { entryOf, sumOf } from '../core/numbers.js';
import { childrenOf, frameAt } from './boxes.js';

/** Of the boxes that Enter steps through. */
const MOST_MATCHES = 1000;

export class Search {
    /** @param {string} typed @param {FlameShape} shape */
    constructor(typed, shape) {
        this.shape = shape;
        this.wanted = typed.replace(/[…▲▼]/g, '').trim().toLowerCase();
        /** @type {Map<Frame, boolean>} */
        this.known = new Map();
    }

    /**
     * The graph has a share after it.
     * @param {string} label of a category
     */
    inLabel(label) {
        return label.toLowerCase().includes(this.wanted.replace(/ [\d.]+%?$/, ''));
    }

    /** @param {Frame|undefined} frame */
    inFrame(frame) {
        return frame !== undefined && entryOf(this.known, frame, () =>
            [frame.name, ...frame.name.includes('<') ? [withoutTemplates(frame.name)] : []].some(
                name => `${name} ${frame.source}`.toLowerCase().includes(this.wanted)));
    }

    /** @param {WeightedStack} item */
    inStack({ stack, label }) {
        return this.inLabel(label) || stack.frames.some(frame => this.inFrame(frame)) ||
            this.inFrame(frameAt(stack, 2, { inverted: false, byLine: false }));
    }

    /** @param {Box} box */
    inBox(box) {
        return box.level === 1 ? this.inLabel(box.name) :
            box.items.some(item => this.inFrame(frameAt(item.stack, box.level, this.shape)));
    }

    /** @param {Box} root */
    shareOf(root) {
        return sumOf(root.items, item => this.inStack(item) ? item.width : 0);
    }

    /**
     * The outermost boxes that match, however narrow, the widest first.
     * @param {Box} root
     */
    boxesIn(root) {
        const found = [];
        for (const open = [root]; open.length && found.length < MOST_MATCHES;) {
            const box = /** @type {Box} */ (open.pop());
            if (box.level && this.inBox(box))
                found.push(box);
            else if (box.items.some(item => this.inStack(item)))
                open.push(...childrenOf(box, this.shape).filter(child => child.width).reverse());
        }
        return found.sort((a, b) => b.width - a.width);
    }
}
