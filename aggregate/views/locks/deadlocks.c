/* Raises the alarm for each deadlock, and for threads that are stuck on locks, whatever the report
 * shows. */
#include "aggregate/analysis/world.h"
#include "aggregate/views/locks/stuck.h"
#include "aggregate/views/view.h"
#include "base/clock.h"
#include "base/text.h"

#define STEPS_TOLD 8
#define DEADLOCKS_TOLD 5

struct deadlocks {
    struct cycles cycles;
    struct stuck stuck;
};

static void gather(void *state, const struct observed_shot *shot)
{
    struct deadlocks *found = state;
    cycles_shot(&found->cycles, shot);
    stuck_shot(&found->stuck, &found->cycles, shot);
}

static void take_event(void *state, const struct event *event)
{
    struct deadlocks *found = state;
    cycles_event(&found->cycles, event);
    stuck_event(&found->stuck, event);
}

static char *holder_text(const struct deadlock *deadlock, size_t index)
{
    size_t count = deadlock->steps.count;
    if (!deadlock->abandoned)
        return count == 1 ? xstrdup("itself")
                          : xasprintf("thread %d", deadlock->steps.items[(index + 1) % count].tid);
    return deadlock->exited_tid ? xasprintf("thread %d, which has exited", deadlock->exited_tid)
                                : xstrdup("a thread that has exited");
}

static char *tell_step(const struct deadlock *deadlock, size_t index, bool with_pid)
{
    const struct deadlock_step *step = &deadlock->steps.items[index];
    AUTO_FREE char *holder = holder_text(deadlock, index);
    AUTO_FREE char *place = lock_place_text(&step->place);
    AUTO_FREE char *process = with_pid ? xasprintf(", process %d", step->pid) : xstrdup("");
    return xasprintf("Thread %d (%s%s), in %s,\n  waits for %s, held by %s.", step->tid,
                     step->thread, process, place, step->lock, holder);
}

/* `opening` is taken over. */
static char *tell(char *opening, const struct deadlock *deadlock, const struct analysis *analysis)
{
    size_t count = deadlock->steps.count;
    for (size_t i = 0; i < count && i < STEPS_TOLD; i++) {
        AUTO_FREE char *line = tell_step(deadlock, i, analysis->processes.count > 1);
        text_append(&opening, "\n", line);
    }
    if (count > STEPS_TOLD) {
        AUTO_FREE char *line = xasprintf("... and %zu more; -f json has all.", count - STEPS_TOLD);
        text_append(&opening, "\n", line);
    }
    if (deadlock->behind) {
        AUTO_FREE char *line = xasprintf("%u more thread%s stuck behind it.", deadlock->behind,
                                         deadlock->behind == 1 ? " is" : "s are");
        text_append(&opening, "\n", line);
    }
    return opening;
}

static void add_row(struct view_table *table, const struct deadlock *deadlock)
{
    static const struct column columns[] = {
        {.key = "tid"}, {.key = "pid"}, {.key = "name"}, {.key = "lock"}, {.key = "site"},
    };
    size_t count = deadlock->steps.count;
    AUTO_FREE int64_t *tids = xcalloc(count, sizeof *tids);
    for (size_t i = 0; i < count; i++)
        tids[i] = deadlock->steps.items[i].tid;
    const char *kind = deadlock->abandoned ? "owner-exited" : count == 1 ? "relock" : "cycle";
    struct row *row = VIEW_TABLE_ADD_ROW(
        table, COUNTS_CELL(tids, count), TEXT_CELL(kind), TEXT_CELL(deadlock->host),
        deadlock->exited_tid ? COUNT_CELL(deadlock->exited_tid) : NO_CELL,
        COUNT_CELL(deadlock->behind),
        DURATION_CELL((double)(deadlock->last_ns - deadlock->first_ns) / SECOND));
    struct view_table *waits = VIEW_TABLES_ADD(&row->nested, "waits", NULL, columns);
    VECTOR_FOR_EACH (step, &deadlock->steps)
        VIEW_TABLE_ADD_ROW(waits, COUNT_CELL(step->tid), COUNT_CELL(step->pid),
                           TEXT_CELL(step->thread), TEXT_CELL(step->lock), PLACE_CELL(step->place));
}

static char *opening_of(const struct deadlock *deadlock, const struct analysis *analysis)
{
    bool elsewhere = false;
    VECTOR_FOR_EACH (process, &analysis->processes)
        elsewhere |= (*process)->host != deadlock->host;
    AUTO_FREE char *where =
        elsewhere && deadlock->host ? xasprintf(" on %s", deadlock->host) : xstrdup("");
    AUTO_FREE char *lasted =
        duration_text((double)(deadlock->last_ns - deadlock->first_ns) / SECOND);
    if (analysis->sampling.dumped && deadlock->rank != NO_RANK)
        return xasprintf("Deadlock in rank %d%s:", deadlock->rank, where);
    if (analysis->sampling.dumped)
        return xasprintf("Deadlock%s:", where);
    if (deadlock->confirmed)
        return xasprintf("Deadlock%s, for at least %s:", where, lasted);
    return xasprintf("Possible deadlock%s, seen in too few shots to be sure; take -n 10:", where);
}

static void raise_alarm(struct view_result *result, char *text, bool tentative)
{
    VECTOR_PUSH(&result->findings,
                (struct finding){text, CATEGORY_LOCK, .alarm = true, .tentative = tentative});
}

static void finish(void *state, const struct analysis *analysis, struct view_result *result)
{
    static const struct column columns[] = {
        {.key = "threads"},      {.key = "kind"},           {.key = "host"},
        {.key = "exited_owner"}, {.key = "threads_behind"}, {.key = "seen_s"},
    };
    struct view_table *confirmed = VIEW_TABLES_ADD(&result->tables, "deadlocks", NULL, columns);
    struct view_table *suspected =
        VIEW_TABLES_ADD(&result->tables, "possible_deadlocks", NULL, columns);
    deadlock_list deadlocks = {0};
    struct deadlocks *found = state;
    cycles_list(&found->cycles, &deadlocks);
    struct worlds worlds = {0};
    if (deadlocks.count)
        worlds_init(&worlds, analysis);
    size_t told[2] = {0}; /* by `confirmed` */
    VECTOR_FOR_EACH (entry, &deadlocks) {
        const struct deadlock *deadlock = *entry;
        struct view_table *table = deadlock->confirmed ? confirmed : suspected;
        add_row(table, deadlock);
        /* In a job that has been launched anew it is history. */
        if (!worlds_supersede(&worlds, deadlock->host, deadlock->steps.items->pid) &&
            ++told[deadlock->confirmed] <= DEADLOCKS_TOLD)
            raise_alarm(result, tell(opening_of(deadlock, analysis), deadlock, analysis),
                        !deadlock->confirmed);
    }
    worlds_deinit(&worlds);
    if (told[true] > DEADLOCKS_TOLD)
        raise_alarm(
            result,
            xasprintf("... and %zu more deadlocks; -f json has all.", told[true] - DEADLOCKS_TOLD),
            false);
    VECTOR_DEINIT(&deadlocks);
    stuck_finish(&found->stuck, analysis, result);
}

static void deinit(void *state)
{
    struct deadlocks *found = state;
    cycles_deinit(&found->cycles);
    stuck_deinit(&found->stuck);
}

const struct view deadlocks_view = {
    .name = "deadlocks",
    .hidden = true,
    .finds = true,
    .alarms = true,
    .state_size = sizeof(struct deadlocks),
    .shot = gather,
    .event = take_event,
    .finish = finish,
    .deinit = deinit,
};
