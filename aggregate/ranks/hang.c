#include "aggregate/ranks/hang.h"

#include "aggregate/ranks/rank_set.h"
#include "base/clock.h"
#include "base/text.h"

#include <ctype.h>
#include <string.h>

#define STRONG_EVIDENCE (3 * SECOND)
#define WEAK_EVIDENCE (30 * SECOND)
#define FEWEST_SHOTS 10
#define MOST_DOUBTS 0.1
/* A sleeper that wakes more often may well call MPI in between. */
#define CALM_WAKES(seconds) (2 * (seconds) + 5)
#define CLASSES_NAMED 3

/* Ranks that stand still in the same way. */
struct rank_class {
    struct rank_set ranks;
    const struct known_process *first;
    struct stall stall; /* of the first */
};

struct hang {
    int64_t since_ns, until_ns;
    bool moved; /* its beginning was seen */
    bool ended, weak;
    size_t in_mpi;
    struct table by_place;
    VECTOR(struct rank_class *) classes; /* odd ones first */
};

static void hang_deinit(struct hang *hang)
{
    TABLE_FOR_EACH (struct rank_class, kin, &hang->by_place)
        rank_set_deinit(&kin->ranks);
    table_deinit(&hang->by_place);
    VECTOR_DEINIT(&hang->classes);
}

static void add_rank(struct hang *hang, const struct known_process *process,
                     const struct stall *stall)
{
    if (stall->since_ns > hang->since_ns) {
        hang->since_ns = stall->since_ns;
        hang->moved = stall->moved;
    }
    hang->until_ns = stall->last_ns < hang->until_ns ? stall->last_ns : hang->until_ns;
    hang->ended |= stall->ended;
    hang->in_mpi += !stall->doing;
    hang->weak |= stall->doing ? stall->wakes > CALM_WAKES(stall->sampled_s) : !stall->callers;

    uint64_t key[] = {stall->places, (uintptr_t)stall->doing};
    bool added;
    struct rank_class *kin = table_get(&hang->by_place, key, sizeof key, sizeof *kin, &added);
    if (added) {
        *kin = (struct rank_class){.first = process, .stall = *stall};
        VECTOR_PUSH(&hang->classes, kin);
    }
    rank_set_add(&kin->ranks, process->rank);
}

static int odd_first(const void *left, const void *right)
{
    const struct rank_class *a = *(struct rank_class *const *)left,
                            *b = *(struct rank_class *const *)right;
    if (!a->stall.doing != !b->stall.doing)
        return a->stall.doing ? -1 : 1;
    if (a->ranks.count != b->ranks.count)
        return a->ranks.count < b->ranks.count ? -1 : 1;
    return a->first->rank < b->first->rank ? -1 : 1;
}

/* A collective that all ranks have entered completes, so they are more likely to be looping. */
static bool could_be_a_loop(const struct hang *hang)
{
    static const char *const one_way[] = {"MPI_Recv",  "MPI_Send",   "MPI_Ssend",
                                          "MPI_Probe", "MPI_Mprobe", "MPI_Wait*"};
    const char *call = hang->classes.items[0]->stall.place.call;
    if (hang->classes.count > 1 || !call)
        return false;
    for (size_t i = 0; i < ARRAY_LENGTH(one_way); i++)
        if (text_matches(one_way[i], call))
            return false;
    return true;
}

static bool is_hung(struct stalls *stalls, const struct world *world, struct hang *hang)
{
    for (size_t i = 0; i < world->count;) {
        /* Of the processes that held a rank in turn, the last one counts. */
        const struct known_process *process = world->members[i];
        struct stall stall = stalls_latest(stalls, process);
        for (i++; i < world->count && world->members[i]->rank == process->rank; i++) {
            struct stall other = stalls_latest(stalls, world->members[i]);
            /* Two at once are of launches that could not be told apart. */
            if (!other.ended && !stall.ended && other.since_ns < stall.last_ns &&
                stall.since_ns < other.last_ns && !world->members[i]->launch)
                return false;
            if (other.last_ns > stall.last_ns) {
                stall = other;
                process = world->members[i];
            }
        }
        if (stall.shots < FEWEST_SHOTS || stall.doubts > MOST_DOUBTS * stall.shots)
            return false;
        add_rank(hang, process, &stall);
    }
    if (!hang->in_mpi)
        return false;
    VECTOR_SORT(&hang->classes, odd_first);
    /* A job that ended may have been killed, or have finished between two shots. */
    bool weak =
        hang->weak || hang->ended || (world->ranks_seen == world->ranks && could_be_a_loop(hang));
    return hang->until_ns - hang->since_ns >= (weak ? WEAK_EVIDENCE : STRONG_EVIDENCE);
}

static char *class_phrase(const struct rank_class *kin)
{
    AUTO_FREE char *who = rank_set_phrase(&kin->ranks);
    AUTO_FREE char *where = place_phrase(&kin->stall.place);
    bool one = kin->ranks.count == 1;
    AUTO_FREE char *home = xasprintf(" (pid %d on %s)", kin->first->pid,
                                     kin->first->host ? kin->first->host : "its host");
    if (kin->stall.doing)
        return xasprintf("%s%s %s %s in %s", who, one ? home : "", one ? "is" : "are",
                         kin->stall.doing, where);
    return xasprintf("%s%s wait%s in %s", who, one ? home : "", one ? "s" : "", where);
}

/* The outliers, and then the majority. */
static char *classes_phrase(const struct hang *hang)
{
    char *text = NULL;
    size_t count = hang->classes.count;
    for (size_t i = 0; i < count; i++) {
        if (i >= CLASSES_NAMED && i < count - 1)
            continue;
        AUTO_FREE char *phrase = class_phrase(hang->classes.items[i]);
        text_append(&text, "; ", phrase);
    }
    if (count > CLASSES_NAMED + 1)
        text_append(&text, "; ", "--show ranks has the rest");
    if (text)
        *text = (char)toupper((unsigned char)*text);
    return text;
}

static void add_alarm(const struct hang *hang, const struct known_process *any,
                      struct findings *findings)
{
    char since[sizeof "-2147483648-12-31 23:59:59 UTC"] = "";
    struct tm parts;
    if (gmtime_r(&(time_t){hang->since_ns / SECOND}, &parts))
        strftime(since, sizeof since, "%F %T UTC", &parts);
    AUTO_FREE char *length = duration_text((double)(hang->until_ns - hang->since_ns) / SECOND);
    AUTO_FREE char *classes = classes_phrase(hang);
    char *text = xasprintf("Hang: %s%s%s made no progress for %s%s, since %s%s. %s.", any->name,
                           any->job ? " in job " : "", any->job ? any->job : "", length,
                           hang->ended ? " before it ended" : "", since,
                           hang->moved ? "" : " or earlier", classes);
    VECTOR_PUSH(findings, (struct finding){text, CATEGORY_SPIN, .alarm = true});
}

static void add_row(struct view_table *table, const struct hang *hang,
                    const struct known_process *any)
{
    static const struct column columns[] = {{.key = "ranks"}, {.key = "count"}, {.key = "state"},
                                            {.key = "site"},  {.key = "host"},  {.key = "pid"},
                                            {.key = "frames"}};
    struct row *row = VIEW_TABLE_ADD_ROW(
        table, TEXT_CELL(any->name), TEXT_CELL(any->job), COUNT_CELL(hang->since_ns / SECOND),
        FLAG_CELL(hang->moved), DURATION_CELL((double)(hang->until_ns - hang->since_ns) / SECOND));
    struct view_table *classes = VIEW_TABLES_ADD(&row->nested, "classes", NULL, columns);
    VECTOR_FOR_EACH (each, &hang->classes) {
        const struct rank_class *kin = *each;
        AUTO_FREE char *ranks = rank_set_text(&kin->ranks);
        VIEW_TABLE_ADD_ROW(classes, TEXT_CELL(ranks), COUNT_CELL(kin->ranks.count),
                           TEXT_CELL(kin->stall.doing ? kin->stall.doing : "waiting in MPI"),
                           PLACE_CELL(kin->stall.place), TEXT_CELL(kin->first->host),
                           COUNT_CELL(kin->first->pid), STACK_CELL(kin->stall.stack));
    }
}

static void add_suspicion(const struct hang *hang, const struct world *world,
                          struct findings *findings)
{
    AUTO_FREE char *length = duration_text((double)(hang->until_ns - hang->since_ns) / SECOND);
    AUTO_FREE char *classes = classes_phrase(hang);
    AUTO_FREE char *all = world->ranks ? xasprintf("%zu", world->ranks) : xstrdup("its");
    char *text = xasprintf("%s. No change was seen for %s, but others may be at work: only all of "
                           "%s ranks can show whether the job hangs.",
                           classes, length, all);
    VECTOR_PUSH(findings, (struct finding){text, .always = true});
}

void hangs_report(struct stalls *stalls, const struct worlds *worlds, struct view_result *result)
{
    static const struct column columns[] = {{.key = "name"},
                                            {.key = "job"},
                                            {.key = "since_unix_s"},
                                            {.key = "onset_seen"},
                                            {.key = "duration_s"}};
    struct view_table *table = VIEW_TABLES_ADD(&result->tables, "hangs", NULL, columns);
    VECTOR_FOR_EACH (world, &worlds->all) {
        struct hang hang = {.until_ns = INT64_MAX};
        bool found = is_hung(stalls, world, &hang);
        if (found && world->ranks_seen == world->ranks) {
            add_alarm(&hang, world->members[0], &result->findings);
            add_row(table, &hang, world->members[0]);
        } else if (found) {
            add_suspicion(&hang, world, &result->findings);
        }
        hang_deinit(&hang);
    }
}
