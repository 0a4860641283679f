// One sample's stack and, for a lock wait, the holder's in the same shot.
import { button, byId, chip, make } from '../core/dom.js';
import { isQueued, processOf } from '../core/model.js';
import { stackList } from '../core/parts.js';
import { momentText, threadText } from '../core/words.js';

/** The value of HOLDER_THREAD in holders.h, whose order the sentences below follow too. */
const HOLDER_THREAD = 3;

/**
 * The holder's sample in the same shot, or -1.
 * @param {Model} model @param {number} sample
 */
export function holderOf(model, sample) {
    const { holder, state } = model.data.samples;
    if (sample < 0 || state[sample] >> 1 !== HOLDER_THREAD)
        return -1;
    const shot = model.shot[sample];
    for (let other = model.first[shot]; other < model.first[shot + 1]; other++) {
        if (model.data.threads[model.thread[other]].tid === holder[sample])
            return other;
    }
    return -1;
}

/** @param {Model} model @param {number} sample */
function absentHolderText(model, sample) {
    const { holder, state } = model.data.samples;
    return [
        'Who held the lock is not known.',
        'The lock had been released, and this thread had yet to take it.',
        'Readers held the lock, which does not say who they are.',
        `Thread ${holder[sample]} held the lock. The filters leave it out.`,
        `The lock was held by ${holder[sample]}, which was not sampled.`,
        `The holder${holder[sample] ? `, ${holder[sample]},` : ''} had exited without releasing the lock.`,
    ][state[sample] >> 1];
}

/** @param {Model} model @param {number} sample @param {...(Node|string)} lead */
function sampleCard(model, sample, ...lead) {
    const activity = model.activities[model.data.samples.activity[sample]];
    const cpu = model.data.samples.cpu[sample];
    const where = isQueued(model, sample) ? `waiting for ${cpu < 0 ? 'a CPU' : `CPU ${cpu}`}` :
        cpu < 0 ? '' : `CPU ${cpu}`;
    const facts = [activity.kind, momentText(model, model.time[model.shot[sample]], 0.001), where,
        `process ${processOf(model, sample).pid || processOf(model, sample).name}`];
    const stack = stackList(model, activity.stack);
    return make('div.card',
        make('h3', ...lead, make('bdi', threadText(model, model.thread[sample])),
            chip(model.data.categories[activity.category].name, activity.label),
            make('small', facts.filter(Boolean).join(' · '))),
        stack);
}

/** @param {Model} model @param {number} sample or -1 @param {() => void} goToHolder */
export function showSample(model, sample, goToHolder) {
    const cards = sample < 0 ? [] : [sampleCard(model, sample)];
    const holder = holderOf(model, sample);
    if (holder >= 0)
        cards.push(sampleCard(model, holder, button('Held by', goToHolder)));
    else if (sample >= 0 && model.data.categories[model.category[sample]].name === 'lock')
        cards.push(make('p.hint', absentHolderText(model, sample)));
    byId('sample').replaceChildren(...cards);
}
