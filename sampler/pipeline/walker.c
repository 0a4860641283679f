#include "sampler/pipeline/walker.h"

#include "base/clock.h"
#include "base/limits.h"
#include "sampler/capture/look.h"
#include "sampler/crew/roster.h"

#include <sys/prctl.h>

/* Waking costs more than a walk, so work is done in batches; but mappings must not age much. */
#define WALK_INTERVAL (100 * MILLISECOND)
#define FLUSH_INTERVAL (250 * MILLISECOND)
#define QUICKEST_SEARCH (4 * MILLISECOND)
#define USAGE_INTERVAL SECOND
/* A chore waits this many times as long as it took before it is done again. */
#define SEARCH_THRIFT 50
#define USAGE_THRIFT 2000

#define FIRST_SHOT_LEAD (500 * MICROSECOND) /* for the lookouts to start and fall asleep */
#define FIRST_SHOT_TRIES 12
#define PERF_WARM_UP (5 * MILLISECOND)

/* The first look at a thread costs the most, so it is not left to a shot, which freezes CPUs. */
static void survey(struct walker *walker, struct target *target)
{
    target_list_threads(target);
    follower_begin_batch(walker->follower);
    VECTOR_FOR_EACH (slot, &target->newborn) {
        struct task *task = *slot;
        struct capture draft;
        enum sighting sighting = look_at(task, STOP_NONE, -1, walker->scratch, &draft);
        if (sighting == SIGHTING_READ) {
            follower_take_capture(walker->follower, &draft);
            capture_pin_lock(&draft);
        }
        /* The first stack's names mean loading the C library's, which can go on meanwhile. */
        if (slot == target->newborn.items)
            relay_flush(walker->relay);
        if (sighting == SIGHTING_RUNNING)
            follower_note_running(walker->follower, task);
        if (sighting != SIGHTING_GONE)
            capture_discard(&draft);
        if (task->settled && walker->options->stop != STOP_ALL) {
            task->rests = RESTS_UNTIL_DORMANT;
            task_rest(task);
        }
    }
    struct haul *departed = NEW(struct haul);
    roster_settle_target(target, departed);
    follower_take_haul(walker->follower, departed);
    haul_destroy(departed);
}

static void admit(struct walker *walker, pid_t pid, bool before_first_shot)
{
    struct target *target = target_create(pid, &walker->spare_descriptors);
    if (!target)
        return;
    target->awaited = pid == walker->options->launched;
    follower_add_target(walker->follower, target);
    if (before_first_shot)
        survey(walker, target);
    crew_add_target(walker->crew, target);
}

static void admit_descendants(struct walker *walker, bool before_first_shot)
{
    if (!walker->family)
        return;
    int64_t began = clock_now();
    walker->found.count = 0;
    family_find_new(walker->family, &walker->found);
    int64_t affordable = (clock_now() - began) * SEARCH_THRIFT;
    VECTOR_FOR_EACH (pid, &walker->found)
        admit(walker, *pid, before_first_shot);
    /* Where one process has just been born, more will be. */
    int64_t interval = walker->found.count ? QUICKEST_SEARCH : walker->search_interval_ns * 5 / 4;
    interval = interval > affordable ? interval : affordable;
    walker->search_interval_ns = interval < WALK_INTERVAL ? interval : WALK_INTERVAL;
}

static void post_shot(struct walker *walker, struct shot shot)
{
    shot.time_ns -= walker->origin_ns;
    relay_post(walker->relay, &(struct message){MESSAGE_SHOT, .shot = shot});
}

static struct haul *collect(struct walker *walker, struct crew_status *status)
{
    struct haul *hauls = crew_collect(walker->crew, status);
    walker->failure = error_first(walker->failure, status->failure);
    follower_begin_batch(walker->follower);
    return hauls;
}

static struct haul *take_one_shot(struct walker *walker, int64_t delay_ns,
                                  struct crew_status *status)
{
    crew_start(walker->crew, clock_now() + delay_ns, 1, FOR_EVER);
    for (struct haul *haul = NULL;;) {
        unsigned heard = walker->news.rings;
        struct haul *collected = collect(walker, status);
        haul = collected ? collected : haul;
        if (status->stood_down)
            return haul;
        bell_wait(&walker->news, heard, FOR_EVER);
    }
}

/* It is taken again while that makes stacks more whole: it may be the only one. */
static void take_first_shot(struct walker *walker, struct crew_status *status)
{
    struct shot shot = {0};
    bool again = true;
    for (int tries = 0; again && tries < FIRST_SHOT_TRIES; tries++) {
        bool warming = tries && walker->options->stop == STOP_NONE;
        follower_restart_usage(walker->follower);
        struct haul *haul = take_one_shot(walker, warming ? PERF_WARM_UP : FIRST_SHOT_LEAD, status);
        if (!haul)
            break;
        again = follower_take_haul(walker->follower, haul) && !status->targets_ended &&
                !walker->requested_end;
        shot = haul->shot;
        haul_destroy(haul);
    }
    int64_t now = clock_now();
    walker->origin_ns = shot.time_ns ? shot.time_ns : now;
    int64_t start_unix_ns = clock_read(CLOCK_REALTIME) - (now - walker->origin_ns);
    relay_post(walker->relay, &(struct message){MESSAGE_BEGIN, .start_unix_ns = start_unix_ns});
    if (shot.time_ns)
        post_shot(walker, shot);
}

/* Returns how many shots there were. */
static size_t walk_hauls(struct walker *walker, struct crew_status *status)
{
    size_t count = 0;
    for (struct haul *haul = collect(walker, status), *next; haul; haul = next, count++) {
        next = haul->next;
        follower_take_haul(walker->follower, haul);
        post_shot(walker, haul->shot);
        haul_destroy(haul);
    }
    return count;
}

static void follow_shots(struct walker *walker, struct crew_status *status)
{
    int64_t flush_ns = 0, usage_ns = clock_now() + USAGE_INTERVAL;
    for (;;) {
        unsigned heard = walker->news.rings;
        int64_t cpu_before = clock_read(CLOCK_THREAD_CPUTIME_ID);
        size_t shots = walk_hauls(walker, status);
        if (status->stood_down)
            return;
        if (shots)
            crew_charge(walker->crew, clock_read(CLOCK_THREAD_CPUTIME_ID) - cpu_before, shots);
        admit_descendants(walker, false);
        int64_t now = clock_now();
        if (now >= usage_ns) {
            follower_report_usage(walker->follower, false);
            int64_t affordable = (clock_now() - now) * USAGE_THRIFT;
            affordable = affordable < 60 * USAGE_INTERVAL ? affordable : 60 * USAGE_INTERVAL;
            usage_ns = now + (affordable > USAGE_INTERVAL ? affordable : USAGE_INTERVAL);
        }
        if (now >= flush_ns || shots > 100) {
            relay_flush(walker->relay);
            flush_ns = now + FLUSH_INTERVAL;
        }
        bell_wait(&walker->news, heard, clock_now() + walker->search_interval_ns);
    }
}

static enum end_reason take_shots(struct walker *walker)
{
    const struct sampler_options *options = walker->options;
    struct crew_status status;
    take_first_shot(walker, &status);
    walker->has_shot = true;
    int64_t until_ns = options->duration_ns ? walker->origin_ns + options->duration_ns : FOR_EVER;
    if (!status.targets_ended && !walker->failure && !walker->requested_end &&
        options->shots != 1) {
        crew_continue(walker->crew, options->shots ? options->shots - 1 : UINT64_MAX, until_ns);
        follow_shots(walker, &status);
    }
    if (walker->requested_end)
        return walker->requested_end - 1;
    return status.targets_ended ? END_TARGET_EXITED : END_DONE;
}

void *walker_main(void *argument)
{
    struct walker *walker = argument;
    prctl(PR_SET_NAME, "walker");
    walker->scratch = xmalloc(COPY_SCRATCH_SIZE);
    walker->search_interval_ns = WALK_INTERVAL;
    if (walker->options->children) {
        walker->family = family_create(&walker->founders);
        walker->search_interval_ns = QUICKEST_SEARCH;
    }
    VECTOR_FOR_EACH (pid, &walker->founders)
        admit(walker, *pid, true);
    admit_descendants(walker, true);

    struct run_end end = {.reason = take_shots(walker)};
    end.duration_ns = clock_now() - walker->origin_ns;
    follower_report_usage(walker->follower, true);
    relay_post(walker->relay, &(struct message){MESSAGE_END, .end = end});
    follower_end_all(walker->follower);
    relay_post(walker->relay, &(struct message){.type = MESSAGE_LAST});
    relay_flush(walker->relay);

    family_destroy(walker->family);
    VECTOR_DEINIT(&walker->found);
    free(walker->scratch);
    return NULL;
}
