// A tab for each view that has anything to show, and a comparison's tables above them all.
import { button, byId, fill, onKeys } from './core/dom.js';
import { viewsIn } from './core/prose.js';
import { TableWidget } from './tables.js';

const FIRST_CHANGES = 8;

export class Tabs {
    /** @param {Model} model */
    constructor(model) {
        this.model = model;
        /** @type {Report['views']} */
        this.views = [];
        /** @type {HTMLElement[]} */
        this.tabs = [];
        this.current = 0;
        /** @type {Report|null} */
        this.report = null;
        /** The view that the user has picked, which stays open from range to range. */
        this.picked = '';
        const step = (/** @type {number} */ count) =>
            () => this.pick(this.views[(this.current + count + this.views.length) % this.views.length].name);
        onKeys(byId('tabs'), { ArrowLeft: step(-1), ArrowRight: step(1) });
    }

    /**
     * Opens the view that the verdict advises.
     * @param {Report|null} report
     */
    show(report) {
        this.report = report;
        const views = (report ? report.views : []).filter(view => view.tables.length);
        const advised = report ? report.verdict.flatMap(cause => viewsIn(cause.next)) : [];
        const diff = views.find(view => view.name === 'diff');
        byId('diff').hidden = !diff;
        fill(byId('diff'),
            (diff ? diff.tables : []).map(table => new TableWidget(this.model, table, FIRST_CHANGES).element));
        this.views = views.filter(view => view.name !== 'summary' && view !== diff &&
            (view.applies || advised.includes(view.name) || view.name === this.picked));
        this.tabs = this.views.map(view => button(view.name, () => this.pick(view.name)));
        this.tabs.forEach(tab => tab.setAttribute('role', 'tab'));
        fill(byId('tabs'), this.tabs);
        byId('tables-section').hidden = !this.views.length;
        const found = [this.picked, ...advised, 'functions'].map(name => this.indexOf(name)).find(index => index >= 0);
        if (this.views.length)
            this.open(found || 0);
    }

    /** @param {string} name */
    indexOf(name) {
        return this.views.findIndex(view => view.name === name);
    }

    /** @param {number} index */
    open(index) {
        this.current = index;
        this.tabs.forEach((tab, i) => {
            tab.setAttribute('aria-selected', String(i === index));
            tab.tabIndex = i === index ? 0 : -1;
        });
        fill(byId('tables'), this.views[index].tables.map(table => new TableWidget(this.model, table).element));
    }

    /** @param {string} name */
    pick(name) {
        this.picked = name;
        if (this.indexOf(name) < 0)
            this.show(this.report);
        const index = this.indexOf(name);
        if (index < 0)
            return;
        this.open(index);
        this.tabs[index].focus({ preventScroll: true });
    }
}
