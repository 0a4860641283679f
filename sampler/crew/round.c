#include "sampler/crew/round.h"

#include "sampler/capture/audit.h"
#include "sampler/capture/hindsight.h"
#include "sampler/capture/look.h"
#include "sampler/capture/unstopped.h"
#include "sampler/crew/priority.h"
#include "sampler/crew/warrants.h"

#define LONGEST_FREEZE (2 * MILLISECOND) /* after which the target gets its CPUs back */
#define ARRIVAL_GRACE (60 * MICROSECOND) /* for lookouts that cannot preempt at once */
#define LONG_SLICE (400 * MICROSECOND)   /* below the default, which is 700 us or more */
#define LATENESS (300 * MICROSECOND)     /* more than an idle CPU takes to wake */

void round_init(struct round *round, enum stop_mode stop, bool prompt, size_t post_count)
{
    *round = (struct round){.stop = stop, .prompt = prompt, .post_count = post_count};
    round->load = proc_open_load();
    round->posts = aligned_alloc(_Alignof(struct post), post_count * sizeof *round->posts);
    if (!round->posts)
        memory_exhausted();
    for (size_t cpu = 0; cpu < post_count; cpu++)
        round->posts[cpu] = (struct post){0};
}

void round_deinit(struct round *round)
{
    haul_destroy(round->haul);
    free(round->posts);
    cleanup_close(&round->load);
    VECTOR_DEINIT(&round->tasks);
    VECTOR_DEINIT(&round->warrants);
}

static struct post *home_of(struct round *round, const struct task *task)
{
    struct post *post = post_of(round, task->cpu);
    return post ? post : round->posts;
}

static void share_out_tasks(struct round *round)
{
    VECTOR_FOR_EACH (target, &round->roster->targets)
        VECTOR_FOR_EACH (task, &(*target)->active)
            home_of(round, *task)->end_task++;
    size_t count = 0;
    for (struct post *post = round->posts; post < round->posts + round->post_count; post++) {
        post->next_task = count;
        count += post->end_task;
        post->end_task = post->next_task;
    }
    VECTOR_RESERVE(&round->tasks, count);
    VECTOR_FOR_EACH (target, &round->roster->targets)
        VECTOR_FOR_EACH (task, &(*target)->active)
            round->tasks.items[home_of(round, *task)->end_task++] = *task;
    round->unlooked = round->tasks.count = count;
}

/*
 * The shorter its slice, the surer a lookout is to preempt. But one whose slice ends while it looks
 * gets its CPU back when the target wakes someone or sleeps, and so finds it in such a call.
 */
static int64_t slice_for(const struct round *round)
{
    enum {
        LOOKS_IN_SHORTEST_SLICE = 3,
        AUDITED_FOR_A_LOOK = 100
    };
    size_t looks = round->tasks.count + round->roster->task_count / AUDITED_FOR_A_LOOK;
    return looks > LOOKS_IN_SHORTEST_SLICE * round->lookouts ? LONG_SLICE : SHORTEST_SLICE;
}

void round_prepare(struct round *round, struct roster *roster, const cpu_set_t *manned,
                   bool standoff, int64_t instant_ns)
{
    enum {
        ROOM_FOR_NEWBORN = 64
    };
    round->roster = roster;
    round->observed_ns = round->instant_ns = instant_ns;
    round->watch_deferred = round->standoff = standoff;
    round->lookouts = (size_t)CPU_COUNT(manned);
    round->all_seen = false;
    haul_destroy(round->haul);
    round->haul = NEW(struct haul);
    for (size_t cpu = 0; cpu < round->post_count; cpu++) {
        struct post *post = &round->posts[cpu];
        post->presence = CPU_ISSET(cpu, manned) ? POST_EXPECTED : POST_UNMANNED;
        post->shunned -= post->shunned > 0;
        post->end_task = 0;
    }
    share_out_tasks(round);
    round->slice_ns = slice_for(round);
    VECTOR_RESERVE(&round->warrants, roster->task_count + ROOM_FOR_NEWBORN);
    round->unaudited = roster->targets.count;
    round->absent = CPU_COUNT(manned);
    round->warrant_count = round->next_audit = round->searching = 0;
    round->uninterrupted = round->uncopied = round->running = round->searched = 0;
    round->pausers = 0;
    round->paused_ns = 0;
    round->late = false;
}

static void examine(struct round *round, struct attendant *attendant, struct task *task)
{
    bool was_dormant = !task->in_shot, was_known = task->start_ticks;
    struct capture draft;
    enum sighting sighting = look_at(task, round->stop, attendant->cpu, attendant->scratch, &draft);
    if (was_dormant && (task->in_shot || task->gone))
        task->target->stirred = true;
    if (sighting == SIGHTING_SAME || sighting == SIGHTING_GONE)
        return;
    round->running += sighting == SIGHTING_RUNNING;
    if (round->stop == STOP_NONE && (sighting == SIGHTING_RUNNING || was_known))
        unstopped_complete(&draft, round->instant_ns, round->period_ns, attendant->scratch);
    if (sighting == SIGHTING_READ || round->stop == STOP_NONE)
        haul_add(round->haul, capture_keep(&draft));
    else
        warrants_issue(round, attendant, capture_keep(&draft));
}

/* A realtime lookout that has much to do would otherwise keep its CPU for as long as it takes. */
static void mind_the_time(struct round *round, struct attendant *attendant)
{
    if (attendant->realtime && !attendant->relaxed &&
        clock_now() - round->instant_ns > LONGEST_FREEZE) {
        priority_set(PRIORITY_SHORT_SLICE);
        attendant->relaxed = true;
    }
}

static void look_at_active(struct round *round, struct attendant *attendant)
{
    size_t first = (size_t)attendant->cpu;
    for (size_t i = 0; i < round->post_count && round->unlooked; i++) {
        struct post *post = &round->posts[(first + i) % round->post_count];
        for (size_t next;
             post->next_task < post->end_task && (next = post->next_task++) < post->end_task;) {
            examine(round, attendant, round->tasks.items[next]);
            round->unlooked--;
            mind_the_time(round, attendant);
        }
    }
    spin_until_zero(&round->unlooked);
}

static bool can_trust_audit(struct round *round, const struct target *target)
{
    if (round->all_seen)
        return true;
    if (!target->covered || round->stop != STOP_RUNNING)
        return false;
    while (!round->prompt && round->absent && clock_now() - round->instant_ns < ARRIVAL_GRACE)
        continue;
    return round->prompt || !round->absent;
}

static void search(struct round *round, struct attendant *attendant, struct target *target)
{
    if (target->unsearched <= 0 && !target->unlisted)
        return;
    round->searching++;
    bool trusted = can_trust_audit(round, target);
    for (struct task *task; (task = audit_next_suspect(target, trusted));) {
        round->searched++;
        examine(round, attendant, task);
        mind_the_time(round, attendant);
    }
    if (audit_claim_listing(target)) {
        target->gone = !target_list_threads(target);
        VECTOR_FOR_EACH (task, &target->newborn) {
            examine(round, attendant, *task);
            mind_the_time(round, attendant);
        }
    }
    round->searching--;
}

static void look_at_the_rest(struct round *round, struct attendant *attendant)
{
    const target_list *targets = &round->roster->targets;
    if (round->lookouts == 1 && round->stop != STOP_ALL)
        round->all_seen = audit_all_runnable_seen(round->load, round->running + 1);
    for (size_t next; (next = round->next_audit++) < targets->count;) {
        audit_begin(targets->items[next], can_trust_audit(round, targets->items[next]));
        if (!round->watch_deferred)
            haul_read_watch(round->haul, targets->items[next]);
        round->searching++;
        round->unaudited--;
        search(round, attendant, targets->items[next]);
        round->searching--;
    }
    spin_until_zero(&round->unaudited);
    for (size_t i = 0; i < targets->count && round->searching; i++)
        search(round, attendant, targets->items[i]);
    spin_until_zero(&round->searching);
}

static void rehearse(struct round *round, struct attendant *attendant)
{
    VECTOR_FOR_EACH (task, &round->tasks)
        if (!(*task)->settled)
            copy_rehearse(&(*task)->plan, (*task)->tid, attendant->scratch);
}

void round_attend(struct round *round, struct attendant *attendant)
{
    int64_t arrived = clock_now();
    struct post *post = &round->posts[attendant->cpu];
    round->absent -= post->presence == POST_EXPECTED;
    post->presence = POST_LOOKING;
    post->shunned = 0;
    if (arrived - round->instant_ns > LATENESS && round->unlooked)
        round->late = true;
    if (round->standoff)
        rehearse(round, attendant);
    look_at_active(round, attendant);
    look_at_the_rest(round, attendant);
    /* A timer that was on time has had the CPU since the instant itself. */
    int64_t since_ns = arrived - round->instant_ns < ARRIVAL_GRACE ? round->instant_ns : arrived;
    warrants_carry_out(round, attendant, round->standoff ? clock_now() : since_ns);
    if (attendant->relaxed)
        priority_set(PRIORITY_REALTIME);
    attendant->relaxed = false;
    if (attendant->slice_ns && attendant->slice_ns != round->slice_ns)
        priority_set_slice(attendant->slice_ns = round->slice_ns);
}

struct haul *round_close(struct round *round)
{
    struct haul *haul = round->haul;
    round->haul = NULL;
    haul->shot.time_ns = round->instant_ns;
    haul->shot.pause_ns = round->pausers ? round->paused_ns / round->pausers : 0;
    haul->shot.late = round->late;
    for (struct capture *capture = haul->captures; capture; capture = capture->next) {
        capture_pin_lock(capture);
        if (!round->prompt && round->stop == STOP_RUNNING)
            hindsight_review(capture, round->instant_ns);
    }
    roster_settle(round->roster, haul);
    return haul;
}
