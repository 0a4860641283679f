// Any view's tables, which sort and unfold. A new view needs no code here.
import { button, byId, fill, make, onKeys } from './core/dom.js';
import { IDLE, NO_STACK } from './core/model.js';
import { categoryChip, placeText, shareText, stackList } from './core/parts.js';
import { bytesText, counted, durationText, intervalText, percent } from './core/words.js';

const FIRST_ROWS = 20;
const MORE_ROWS = 200;
/** The tab that is open at first, by the category that leads. */
const EXPLAINERS = ['locks', 'polls', 'syscalls', 'functions', 'stacks'];

/** @param {Cell} cell @returns {number|string|undefined} */
function sortKey(cell) {
    if (cell.estimate)
        return cell.estimate.fraction;
    if (cell.place)
        return cell.place.function || '';
    const value = cell.counts ? cell.counts[0] : Object.values(cell)[0];
    return typeof value === 'boolean' ? Number(value) : value === null ? undefined : value;
}

/** @param {Cell} cell */
function isNumeric(cell) {
    return ['estimate', 'count', 'number', 'duration', 'bytes'].some(type => type in cell);
}

/** @param {Model} model @param {Cell} cell @param {boolean} brief @returns {Node|string} */
function cellContent(model, cell, brief) {
    const { estimate, count, number, duration } = cell;
    const category = model.data.categories.find(({ name }) => name === cell.category);
    if (estimate) {
        const element = brief ? make('span', percent(estimate.fraction)) : shareText(estimate);
        element.title = `${intervalText(estimate)}, ${counted(estimate.samples, 'sample')}`;
        element.classList.toggle('faint', !estimate.fraction);
        return element;
    }
    if (category)
        return categoryChip(category);
    if (cell.place)
        return placeText(cell.place);
    if (typeof number === 'number')
        return number.toFixed(1);
    if (typeof duration === 'number')
        return durationText(duration);
    if (cell.bytes !== undefined)
        return bytesText(cell.bytes);
    if (cell.flag !== undefined)
        return cell.flag ? 'yes' : 'no';
    return count !== undefined ? String(count) : make('bdi', cell.counts ? cell.counts.join(', ') : cell.text || '');
}

class TableWidget {
    /** @param {Model} model @param {ViewTable} table */
    constructor(model, table) {
        this.model = model;
        this.table = table;
        this.limit = FIRST_ROWS;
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
        this.element = make('div.view-table', table.title ? make('h3', table.title) : '',
            make('div.scrolls', make('table', make('thead', this.head()), this.body)), this.more,
            ...this.notesOf(table).map(note => make('p.note', note)));
        this.draw();
    }

    /** @param {ViewTable} table @returns {Row[]} */
    allRows(table) {
        return table.rows.flatMap(row => [row, ...row.tables.filter(s => s.branch).flatMap(s => this.allRows(s))]);
    }

    /** @param {ViewTable} table */
    notesOf(table) {
        const left = table.total - table.rows.length;
        return [...left ? [`${counted(left, 'more row')} did not fit here; -f csv has them all.`] : [], ...table.notes];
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
            return [this.across(make('b', row.heading))];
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
        const details = [...stacks.map(stackList), ...others.map(table => new TableWidget(this.model, table).element)];
        const beneath = (/** @type {Node[]} */ content) =>
            content.length ? [make('tr.details', make('td.fold'), this.across(...content))] : [];
        return lines.concat(beneath(details), ...branches.map(table => [
            ...this.sorted(table.rows).flatMap(child => this.lines(child, depth + 1, focused)),
            ...beneath(this.notesOf(table).map(note => make('p.note', note))),
        ]));
    }
}

/**
 * A tab for each view that has anything to show.
 * @param {Model} model
 */
export function showTables(model) {
    const diff = model.data.views.find(view => view.name === 'diff' && view.tables.length);
    byId('diff').hidden = !diff;
    fill(byId('diff'), diff ? diff.tables.map(table => new TableWidget(model, table).element) : []);
    const views = model.data.views.filter(view => view.name !== 'summary' && view !== diff && view.tables.length);
    let current = 0;
    const select = (/** @type {number} */ index) => {
        current = (index + views.length) % views.length;
        tabs.forEach((tab, i) => {
            tab.setAttribute('aria-selected', String(i === current));
            tab.tabIndex = i === current ? 0 : -1;
        });
        fill(byId('tables'), views[current].tables.map(table => new TableWidget(model, table).element));
        return tabs[current];
    };
    /** @type {HTMLElement[]} */
    const tabs = views.map((view, index) => button(view.name, () => select(index)));
    tabs.forEach(tab => tab.setAttribute('role', 'tab'));
    fill(byId('tabs'), tabs);
    onKeys(byId('tabs'), {
        ArrowLeft: () => select(current - 1).focus(),
        ArrowRight: () => select(current + 1).focus(),
    });
    byId('tables-section').hidden = !views.length;
    const busy = model.data.categories.slice(0, IDLE).map(category => category.share.threads);
    const explainer = EXPLAINERS[busy.some(Boolean) ? busy.indexOf(Math.max(...busy)) : IDLE];
    if (views.length)
        select(Math.max(views.findIndex(view => view.name === explainer), 0));
}
