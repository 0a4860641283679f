#include "aggregate/ranks/hang.h"

#include "base/clock.h"
#include "base/text.h"

#define MINUTE (60 * SECOND)
#define STRONG_EVIDENCE (3 * SECOND)
#define WEAK_EVIDENCE (30 * SECOND)
#define NCCL_PATIENCE (5 * MINUTE)
#define TIMEOUT_PATIENCE (6 * MINUTE)
#define OUTSIDE_PATIENCE (15 * MINUTE)
#define FEWEST_SHOTS 10
#define FEWEST_WITHOUT_DIGEST 50
#define MOST_DOUBTS 0.1
#define RECENT (2 * SECOND)
#define HOST_SKEW (30 * SECOND) /* between the runs of one snapshot */
#define MOST_PAST_TRIED 8
#define AT_THE_END INT64_MAX

/* The process that held a rank last. */
struct holder {
    const struct known_process *process;
    bool dead;
};

struct interval {
    int64_t since_ns, until_ns;
};

typedef VECTOR(struct interval) interval_list;

struct judge {
    const struct stall_watch *watch;
    const struct world *world;
    VECTOR(struct holder) holders; /* by rank */
    bool mixed;                    /* two processes held one rank at once */
    bool unseen_dead;              /* as are all the ranks that were never sampled */
    stall_vector stalls;           /* of one rank at a time */
};

struct host_ranks {
    const struct known_process *latest;
    size_t absent; /* when that one was last seen */
};

static void find_holders(struct judge *judge)
{
    for (size_t i = 0; i < judge->world->count; i++) {
        const struct known_process *process = judge->world->members[i];
        struct holder fresh = {process, stall_watch_record(judge->watch, process)->ended};
        struct holder *old = i ? &judge->holders.items[judge->holders.count - 1] : NULL;
        if (!old || old->process->rank != process->rank) {
            VECTOR_PUSH(&judge->holders, fresh);
            continue;
        }
        judge->mixed |= !old->dead && !fresh.dead && process->first_ns < old->process->last_ns &&
                        old->process->first_ns < process->last_ns && !process->launch;
        if (process->last_ns > old->process->last_ns)
            *old = fresh;
    }
}

static struct host_ranks *host_of(struct table *hosts, const struct holder *holder)
{
    return table_get(hosts, &holder->process->host, sizeof(void *), sizeof(struct host_ranks),
                     NULL);
}

static bool is_absent(const struct holder *holder, const struct host_ranks *host)
{
    return holder->dead || holder->process->last_ns < host->latest->last_ns;
}

/* A rank that is not sampled may well be at work. It is dead if its launcher lacks enough. */
static void find_dead(struct judge *judge)
{
    bool any_lost = false;
    VECTOR_FOR_EACH (holder, &judge->holders)
        any_lost |= stall_watch_record(judge->watch, holder->process)->lost_ranks > 0;
    if (!any_lost)
        return;
    struct table hosts = {0};
    VECTOR_FOR_EACH (holder, &judge->holders) {
        struct host_ranks *host = host_of(&hosts, holder);
        if (!host->latest || holder->process->last_ns > host->latest->last_ns)
            host->latest = holder->process;
    }
    VECTOR_FOR_EACH (holder, &judge->holders)
        host_of(&hosts, holder)->absent += is_absent(holder, host_of(&hosts, holder));
    VECTOR_FOR_EACH (holder, &judge->holders) {
        const struct host_ranks *host = host_of(&hosts, holder);
        holder->dead |= is_absent(holder, host) &&
                        stall_watch_record(judge->watch, host->latest)->lost_ranks >= host->absent;
    }
    size_t others = 0;
    TABLE_FOR_EACH (const struct host_ranks, host, &hosts) {
        size_t lost = stall_watch_record(judge->watch, host->latest)->lost_ranks;
        others += lost > host->absent ? lost - host->absent : 0;
    }
    judge->unseen_dead = judge->holders.count + others >= judge->world->ranks;
    table_deinit(&hosts);
}

static void standstill_deinit(struct standstill *still)
{
    TABLE_FOR_EACH (struct rank_class, kin, &still->by_place)
        rank_set_deinit(&kin->ranks);
    table_deinit(&still->by_place);
    VECTOR_DEINIT(&still->classes);
    rank_set_deinit(&still->dead);
    rank_set_deinit(&still->unsampled);
    *still = (struct standstill){0};
}

static void hinder(struct standstill *still, enum obstacle obstacle)
{
    if (!still->obstacle || obstacle < still->obstacle)
        still->obstacle = obstacle;
}

static void require(struct standstill *still, int64_t needed_ns, const struct rank_class *kin,
                    unsigned excuse, enum weakness weakness)
{
    if (needed_ns <= still->needed_ns)
        return;
    still->needed_ns = needed_ns;
    still->slowest = kin;
    still->excuse = excuse;
    still->weakness = weakness;
}

static int64_t patience_for(enum excuse excuse)
{
    if (excuse == EXCUSE_REPEATS || excuse == EXCUSE_KERNEL)
        return NEVER;
    return excuse == EXCUSE_NCCL ? NCCL_PATIENCE : OUTSIDE_PATIENCE;
}

static void weigh(struct standstill *still, const struct rank_class *kin, const struct stall *stall)
{
    for (unsigned excuse = 1; excuse <= stall->excuses; excuse <<= 1)
        if (stall->excuses & excuse)
            require(still, patience_for(excuse), kin, excuse, WEAKNESS_NONE);
    /* It may have been seen at the very start of one sleep, and be in the next. */
    if (stall->sleep_s)
        require(still, (2 * stall->sleep_s + 1) * SECOND, kin, 0, WEAKNESS_SLEEP);
    if (stall->times_out && stall->state != STALL_STOPPED)
        require(still, TIMEOUT_PATIENCE, kin, 0, WEAKNESS_TIMEOUT);
    bool blind =
        !stall->callers && (stall->state == STALL_FOR_RANKS || stall->state == STALL_SPINNING);
    if (blind || (stall->uncounted && stall->state != STALL_STOPPED))
        require(still, WEAK_EVIDENCE, kin, 0, WEAKNESS_BLIND);
    if (stall->shots < (blind ? FEWEST_WITHOUT_DIGEST : FEWEST_SHOTS) ||
        stall->doubts > MOST_DOUBTS * stall->shots)
        hinder(still, OBSTACLE_FEW_SHOTS);
}

static void begin_at(struct standstill *still, int64_t since_ns, bool onset_seen)
{
    if (since_ns > still->since_ns) {
        still->since_ns = since_ns;
        still->onset_seen = onset_seen;
    }
}

static void add_rank(struct standstill *still, const struct known_process *process,
                     const struct stall *stall)
{
    begin_at(still, stall->since_ns, stall->moved_ns);
    still->until_ns = stall->last_ns < still->until_ns ? stall->last_ns : still->until_ns;
    still->waiting += stall->state == STALL_FOR_RANKS || stall->excuses & EXCUSE_NCCL;
    uint64_t key[] = {stall->places, stall->state};
    bool added;
    struct rank_class *kin = table_get(&still->by_place, key, sizeof key, sizeof *kin, &added);
    if (added) {
        *kin = (struct rank_class){.first = process, .stall = *stall};
        VECTOR_PUSH(&still->classes, kin);
    }
    rank_set_add(&kin->ranks, process->rank);
    weigh(still, kin, stall);
}

static bool is_finalizing(const struct rank_class *kin)
{
    return !text_compare(kin->stall.place->call, "MPI_Finalize");
}

static bool waits_for_others(const struct rank_class *kin)
{
    return kin->stall.state == STALL_FOR_RANKS || kin->stall.excuses & EXCUSE_NCCL;
}

static int odd_first(const void *left, const void *right)
{
    const struct rank_class *a = *(struct rank_class *const *)left,
                            *b = *(struct rank_class *const *)right;
    if (waits_for_others(a) != waits_for_others(b))
        return waits_for_others(a) ? 1 : -1;
    if (a->ranks.count != b->ranks.count)
        return a->ranks.count < b->ranks.count ? -1 : 1;
    if (is_finalizing(a) != is_finalizing(b))
        return is_finalizing(a) ? -1 : 1;
    return a->first->rank < b->first->rank ? -1 : 1;
}

/* A collective that all ranks have entered completes, so they are more likely to be looping. */
static bool could_be_a_loop(const struct standstill *still)
{
    static const char *const one_way[] = {"MPI_Recv",  "MPI_Send",   "MPI_Ssend",
                                          "MPI_Probe", "MPI_Mprobe", "MPI_Wait*",
                                          "recv",      "send",       NULL};
    const char *call = still->classes.items[0]->stall.place->call;
    if (still->classes.count > 1 || still->dead.count || still->unsampled.count || !call)
        return false;
    return !text_matches_any(one_way, call);
}

/* A job that is bound by its GPUs spins in one call nearly all the time, step after step. */
static bool could_be_steps(const struct standstill *still)
{
    VECTOR_FOR_EACH (kin, &still->classes)
        if (!((*kin)->stall.excuses & EXCUSE_NCCL) || (*kin)->stall.callers)
            return false;
    return !still->dead.count;
}

static bool is_suspended(const struct standstill *still)
{
    VECTOR_FOR_EACH (kin, &still->classes)
        if ((*kin)->stall.state != STALL_STOPPED)
            return false;
    return still->classes.count;
}

static void conclude(const struct judge *judge, struct standstill *still)
{
    VECTOR_SORT(&still->classes, odd_first);
    if (still->unsampled.count || !judge->world->ranks)
        hinder(still, OBSTACLE_UNSAMPLED);
    if (judge->mixed)
        hinder(still, OBSTACLE_MIXED_LAUNCHES);
    if (!still->waiting) {
        hinder(still, is_suspended(still) ? OBSTACLE_SUSPENDED : OBSTACLE_NOBODY_WAITS);
        return;
    }
    if (could_be_a_loop(still))
        require(still, WEAK_EVIDENCE, still->classes.items[0], 0, WEAKNESS_ONE_COLLECTIVE);
    if (could_be_steps(still))
        require(still, NEVER, still->classes.items[0], EXCUSE_NCCL, WEAKNESS_NONE);
    if (still->until_ns - still->since_ns < still->needed_ns)
        hinder(still, OBSTACLE_TOO_SHORT);
}

static void add_unseen(const struct judge *judge, struct standstill *still, int64_t first,
                       int64_t end)
{
    if (first < end)
        rank_set_add_range(judge->unseen_dead ? &still->dead : &still->unsampled, (int32_t)first,
                           (int32_t)(end - 1));
}

static const struct stall *stall_at(const stall_vector *stalls, int64_t at_ns)
{
    for (size_t i = stalls->count; i-- > 0;)
        if (stalls->items[i].since_ns <= at_ns)
            return &stalls->items[i];
    return NULL;
}

/* Fills in `moving` if there is one, with the ranks that had lately moved when last seen. */
static void assess(struct judge *judge, int64_t at_ns, struct standstill *still,
                   struct rank_set *moving)
{
    *still = (struct standstill){.until_ns = INT64_MAX, .needed_ns = STRONG_EVIDENCE};
    int64_t next_rank = 0;
    VECTOR_FOR_EACH (holder, &judge->holders) {
        const struct known_process *process = holder->process;
        add_unseen(judge, still, next_rank, process->rank);
        next_rank = (int64_t)process->rank + 1;
        if (holder->dead && process->last_ns <= at_ns) {
            rank_set_add(&still->dead, process->rank);
            begin_at(still, process->last_ns, false);
            continue;
        }
        stall_watch_list(judge->watch, process, &judge->stalls);
        const struct stall *stall = stall_at(&judge->stalls, at_ns);
        bool moves = stall && (!stall->shots || (stall->moved_ns && stall->state != STALL_STOPPED &&
                                                 stall->last_ns - stall->moved_ns < RECENT));
        if (moving && moves && stall->last_ns >= judge->world->last_ns - HOST_SKEW)
            rank_set_add(moving, process->rank);
        else if (stall && !moves)
            add_rank(still, process, stall);
        else if (stall)
            rank_set_add(&still->unsampled, process->rank);
        else
            hinder(still, OBSTACLE_FEW_SHOTS);
    }
    add_unseen(judge, still, next_rank, (int64_t)judge->world->ranks);
    conclude(judge, still);
}

static void intersect(interval_list *common, const interval_list *spans)
{
    interval_list both = {0};
    VECTOR_FOR_EACH (a, common) {
        VECTOR_FOR_EACH (b, spans) {
            struct interval span = {a->since_ns > b->since_ns ? a->since_ns : b->since_ns,
                                    a->until_ns < b->until_ns ? a->until_ns : b->until_ns};
            if (span.until_ns - span.since_ns >= STRONG_EVIDENCE)
                VECTOR_PUSH(&both, span);
        }
    }
    VECTOR_DEINIT(common);
    *common = both;
}

static int longest_first(const void *left, const void *right)
{
    const struct interval *a = left, *b = right;
    int64_t one = a->until_ns - a->since_ns, other = b->until_ns - b->since_ns;
    return (one < other) - (one > other);
}

static bool find_past_hang(struct judge *judge, struct standstill *past)
{
    interval_list common = {0}, spans = {0};
    VECTOR_PUSH(&common, (struct interval){0, judge->world->last_ns + 1});
    for (size_t i = 0; i < judge->holders.count && common.count; i++) {
        const struct holder *holder = &judge->holders.items[i];
        stall_watch_list(judge->watch, holder->process, &judge->stalls);
        spans.count = 0;
        VECTOR_FOR_EACH (stall, &judge->stalls)
            VECTOR_PUSH(&spans, (struct interval){stall->since_ns, stall->last_ns});
        if (holder->dead)
            VECTOR_PUSH(&spans, (struct interval){holder->process->last_ns, INT64_MAX});
        intersect(&common, &spans);
    }
    VECTOR_SORT(&common, longest_first);
    bool found = false;
    for (size_t i = 0; i < common.count && i < MOST_PAST_TRIED && !found; i++) {
        const struct interval *span = &common.items[i];
        assess(judge, span->since_ns + (span->until_ns - span->since_ns) / 2, past, NULL);
        found = !past->obstacle;
        if (!found)
            standstill_deinit(past);
    }
    VECTOR_DEINIT(&common);
    VECTOR_DEINIT(&spans);
    return found;
}

static bool has_moved(struct judge *judge)
{
    VECTOR_FOR_EACH (holder, &judge->holders) {
        stall_watch_list(judge->watch, holder->process, &judge->stalls);
        if (judge->stalls.count && judge->stalls.items[judge->stalls.count - 1].moved_ns)
            return true;
    }
    return false;
}

void progress_init(struct progress *progress, const struct stall_watch *watch,
                   const struct world *world)
{
    struct judge judge = {watch, .world = world};
    *progress = (struct progress){.ended = true};
    find_holders(&judge);
    find_dead(&judge);
    VECTOR_FOR_EACH (holder, &judge.holders)
        progress->ended &= holder->dead;
    assess(&judge, AT_THE_END, &progress->now, &progress->moving);
    if (!progress->moving.count && !progress->now.obstacle && !world->superseded)
        progress->state = PROGRESS_HUNG;
    else if (find_past_hang(&judge, &progress->past))
        progress->state = PROGRESS_WAS_HUNG;
    else if (progress->moving.count || (progress->ended && has_moved(&judge)))
        progress->state = PROGRESS_MADE;
    VECTOR_DEINIT(&judge.holders);
    VECTOR_DEINIT(&judge.stalls);
}

void progress_deinit(struct progress *progress)
{
    rank_set_deinit(&progress->moving);
    standstill_deinit(&progress->now);
    standstill_deinit(&progress->past);
}
