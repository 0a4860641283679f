/* A quiet parent whose children, which were not sampled, do the work. */
#include "aggregate/verdict/detector.h"
#include "aggregate/views/resources/resources.h"

#define FEWEST_CPUS 0.1
#define SHORTEST_TIME 0.05 /* seconds: the kernel counts in ticks */
#define BUSIER 2           /* than all that was sampled */

static void detect(const struct evidence *evidence, struct causes *causes)
{
    if (!evidence->data->resources)
        return;
    const struct account *parent = NULL;
    double most = 0, most_s = 0, cpus = 0;
    TABLE_FOR_EACH (const struct account, account, &evidence->data->resources->accounts.all) {
        double seconds, each = account_descendant_cpus(account, &seconds);
        cpus += each;
        if (each > most) {
            parent = account;
            most = each;
            most_s = seconds;
        }
    }
    const struct analysis *analysis = evidence->analysis;
    double own = analysis_threads(analysis, analysis->whole.active);
    if (!parent || most < FEWEST_CPUS || most_s < SHORTEST_TIME || cpus < BUSIER * own)
        return;
    const char *busiest = parent->last_descendants.sums.busiest;
    AUTO_FREE char *named = busiest ? xasprintf(", such as %s,", busiest) : xstrdup("");
    struct cause *cause = causes_add(
        causes, "children", cpus / (cpus + own),
        xasprintf("%s does little itself. Its children%s kept %.1f CPUs busy and were not sampled.",
                  parent->process->name, named, most),
        xasprintf("stackshot --children -p %d", parent->process->pid));
    cause->precedence = PRECEDENCE_ROOT;
    cause->explains = SYMPTOM_WAIT | SYMPTOM_STANDSTILL;
    cause_add_fact(cause, "pid", COUNT_CELL(parent->process->pid));
    cause_add_fact(cause, "children_cpus", NUMBER_CELL(most));
    cause_add_fact(cause, "busiest", TEXT_CELL(busiest));
}

const struct detector children_detector = {
    .needs = VIEW_LIST(&resources_view),
    .detect = detect,
};
