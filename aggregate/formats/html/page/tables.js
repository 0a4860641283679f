// Any view's tables, which sort and unfold. A new view needs no code here.
import { button, fill, make } from './core/dom.js';
import { NO_STACK } from './core/model.js';
import { cellContent, isNumeric, stackList } from './core/parts.js';
import { prose } from './core/prose.js';
import { counted } from './core/words.js';

const FIRST_ROWS = 20;
const MORE_ROWS = 200;
/** Text such as "+12.5 [ +3.0, +20.1]" or "1.5 -> 2.0" sorts by its first number. */
const LEADING_NUMBER = /^\s*[-+]?\d+(\.\d+)?(?=\s|$)/;

/** @param {Cell} cell @returns {number|string|undefined} */
function sortKey(cell) {
    if (cell.estimate)
        return cell.estimate.fraction;
    if (cell.place)
        return cell.place.function || '';
    if (cell.text && LEADING_NUMBER.test(cell.text))
        return parseFloat(cell.text);
    const value = cell.counts ? cell.counts[0] : Object.values(cell)[0];
    return typeof value === 'boolean' ? Number(value) : value === null ? undefined : value;
}

export class TableWidget {
    /** @param {Model} model @param {ViewTable} table @param {number} limit of the rows at first */
    constructor(model, table, limit = FIRST_ROWS) {
        this.model = model;
        this.table = table;
        this.limit = limit;
        this.order = { column: -1, sign: 1 };
        /**
         * Rows that are not as they began: trees and the first row begin unfolded.
         * @type {Set<Row>}
         */
        this.toggled = new Set();
        const rows = this.allRows(table).filter(row => !row.heading);
        const hasValue = (/** @type {Cell} */ cell) => Object.keys(cell).length && cell.stack === undefined;
        this.columns = [...table.columns.keys()].filter(
            i => table.columns[i].title !== null && rows.some(row => hasValue(row.cells[i])));
        this.numeric = table.columns.map((_, i) => rows.some(row => isNumeric(row.cells[i])));
        this.treeColumn = this.columns.filter(i => !this.numeric[i]).pop();
        this.body = make('tbody');
        this.more = button('', () => {
            this.limit += MORE_ROWS;
            this.draw();
        });
        this.element = make('div.view-table', table.title ? prose(model, 'h3', table.title) : '',
            make('div.scrolls', make('table', make('thead', this.head()), this.body)), this.more,
            ...this.notesOf(table).map(note => prose(this.model, 'p.note', note)));
        this.draw();
    }

    /** @param {ViewTable} table @returns {Row[]} */
    allRows(table) {
        return table.rows.flatMap(row => [row, ...row.tables.filter(s => s.branch).flatMap(s => this.allRows(s))]);
    }

    /** @param {ViewTable} table */
    notesOf(table) {
        const left = table.total - table.rows.length;
        const cut = `${counted(left, 'more row')} did not fit into this page; -f csv has them all.`;
        return [...left ? [cut] : [], ...table.notes];
    }

    head() {
        const head = make('tr');
        if (!this.columns.some(i => this.table.columns[i].title))
            return head;
        head.append(make('td.fold'), ...this.columns.map(i => {
            const { title, key } = this.table.columns[i];
            const sorter = button(title || '↕', () => {
                this.order = { column: i, sign: this.order.column === i ? -this.order.sign : this.numeric[i] ? -1 : 1 };
                head.querySelectorAll('th').forEach(other => other.removeAttribute('aria-sort'));
                cell.setAttribute('aria-sort', this.order.sign > 0 ? 'ascending' : 'descending');
                this.draw();
            });
            const cell = make(this.numeric[i] ? 'th.number' : 'th', sorter);
            sorter.setAttribute('aria-label', `Sort by ${title || key || 'this column'}`);
            return cell;
        }));
        return head;
    }

    /**
     * What is unknown goes last either way.
     * @param {Row[]} rows
     */
    sorted(rows) {
        const { column, sign } = this.order;
        return column < 0 ? rows : [...rows].sort((one, other) => {
            const [a, b] = [sortKey(one.cells[column]), sortKey(other.cells[column])];
            if (a === undefined || b === undefined)
                return Number(a === undefined) - Number(b === undefined);
            return sign * (typeof a === 'number' && typeof b === 'number' ? a - b :
                String(a).localeCompare(String(b), 'en', { numeric: true }));
        });
    }

    /** @param {Row|null} focused */
    draw(focused = null) {
        const left = this.table.rows.length - this.limit;
        fill(this.body, this.sorted(this.table.rows).slice(0, this.limit).flatMap(row => this.lines(row, 0, focused)));
        this.more.hidden = left <= 0;
        this.more.textContent = `Show ${Math.min(left, MORE_ROWS)} more`;
        const toggle = this.body.querySelector('.refocus');
        if (toggle instanceof HTMLElement)
            toggle.focus();
    }

    /** @param {Row} row @param {number} depth */
    cells(row, depth) {
        if (row.heading)
            return [this.across(prose(this.model, 'b', row.heading))];
        return this.columns.map(i => {
            const cell = make(this.numeric[i] ? 'td.number' : 'td.words',
                cellContent(this.model, row.cells[i], this.table.columns[i].brief));
            if (i === this.treeColumn && depth)
                cell.style.paddingLeft = `${8 + 10 * depth}px`;
            return cell;
        });
    }

    /** @param {...Node} content */
    across(...content) {
        const cell = make('td.across', ...content);
        cell.setAttribute('colspan', String(Math.max(this.columns.length, 1)));
        return cell;
    }

    /** @param {Row} row @param {number} depth @param {Row|null} focused @returns {HTMLElement[]} */
    lines(row, depth, focused) {
        const stacks = row.cells.flatMap(({ stack }, i) =>
            stack === undefined || this.table.columns[i].title === null ? [] : [this.model.stacks[stack] || NO_STACK]);
        const branches = row.tables.filter(table => table.branch);
        const others = row.tables.filter(table => !table.branch);
        const open = (branches.length > 0 || row === this.table.rows[0]) !== this.toggled.has(row);
        const toggle = button(open ? '▾' : '▸', () => {
            if (!this.toggled.delete(row))
                this.toggled.add(row);
            this.draw(row);
        });
        toggle.setAttribute('aria-expanded', String(open));
        toggle.setAttribute('aria-label', 'Details');
        toggle.classList.toggle('refocus', row === focused);
        const fold = make('td.fold', stacks.length || row.tables.length ? toggle : '');
        const lines = [make('tr', fold, ...this.cells(row, depth))];
        if (!open)
            return lines;
        const details = [...stacks.map(stack => stackList(this.model, stack)),
            ...others.map(table => new TableWidget(this.model, table).element)];
        const beneath = (/** @type {Node[]} */ content) =>
            content.length ? [make('tr.details', make('td.fold'), this.across(...content))] : [];
        return lines.concat(beneath(details), ...branches.map(table => [
            ...this.sorted(table.rows).flatMap(child => this.lines(child, depth + 1, focused)),
            ...beneath(this.notesOf(table).map(note => prose(this.model, 'p.note', note))),
        ]));
    }
}
