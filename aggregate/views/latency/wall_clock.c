#include "aggregate/views/latency/wall_clock.h"

#include "aggregate/views/calls/described.h"
#include "aggregate/views/view.h"
#include "base/clock.h"
#include "base/text.h"

#include <math.h>
#include <string.h>

#define MOST_SECTIONS 10000
#define PATH_CALLS 4 /* frames of a path, without the inlined */
#define MOSTLY_SERIAL 0.8
#define NEARLY_ALL 0.9
#define MOST_REGIONS 2000
/* Of the wall clock, in thread time: less may be chance, such as two helpers that met. */
#define LEAST_PARALLEL 0.15
#define LEAST_OPENMP \
    0.02 /* a team meets by design, and the worse its serial code, the more seldom */
#define STRAY_MEETINGS 0.02
/* Within a region, code that was seldom sampled may have been alone only by chance. */
#define FEWEST_SERIAL_SAMPLES 5
#define LEAST_TOGETHER 0.15
#define CHANCE_DEVIATIONS 2.5 /* the busiest member is the extreme of many */

struct working_thread {
    uint64_t serial;
    struct code_section *section;
    struct place place;
    bool in_runtime; /* as when it wakes its team, which is no serial code */
};

/* The threads at work in one function, or of one pool, in one shot. */
struct crowd {
    uint64_t shot;
    uint32_t threads;
};

/* The threads of one process in one shot. */
struct team {
    uint64_t shot;
    uint32_t working, at_barrier, at_lock;
    uint32_t released; /* from the barrier, but without a CPU to leave it on */
    uint32_t members;  /* so far in the second pass, of those in a region or at the barrier */
    struct region *region;
    uint32_t in_region;
    bool booked;
};

static void region_deinit(struct region *region)
{
    VECTOR_DEINIT(&region->by_member);
    place_votes_deinit(&region->late);
}

void wall_clock_deinit(struct wall_clock *wall)
{
    TABLE_FOR_EACH (struct code_section, section, &wall->sections)
        place_votes_deinit(&section->lines);
    TABLE_FOR_EACH (struct region, region, &wall->regions)
        region_deinit(region);
    table_deinit(&wall->sections);
    table_deinit(&wall->regions);
    table_deinit(&wall->functions);
    VECTOR_DEINIT(&wall->by_workers);
    VECTOR_DEINIT(&wall->ranked);
    VECTOR_DEINIT(&wall->threads);
    VECTOR_DEINIT(&wall->teams);
    VECTOR_DEINIT(&wall->openmp_frames);
    VECTOR_DEINIT(&wall->pool_crowds);
    table_deinit(&wall->crowds);
}

static bool names_openmp_runtime(const struct frame *frame)
{
    static const char *const prefixes[] = {"libgomp", "libomp", "libiomp",
                                           "GOMP_",   "gomp_",  "__kmp"};
    for (size_t i = 0; i < ARRAY_LENGTH(prefixes); i++)
        if (text_starts_with(frame->function, prefixes[i]) ||
            (frame->module && text_starts_with(frame->module->name, prefixes[i])))
            return true;
    return false;
}

static bool is_openmp_runtime(struct wall_clock *wall, const struct frame *frame)
{
    uint8_t *known = VECTOR_AT(&wall->openmp_frames, frame->id);
    if (!*known)
        *known = 1 + names_openmp_runtime(frame);
    return *known > 1;
}

/* What the runtime called is the region's body, whatever the compiler named it. */
static const struct frame *openmp_body(struct wall_clock *wall, const struct stack *stack)
{
    for (uint32_t i = stack ? stack->depth : 0; i-- > 1;)
        if (is_openmp_runtime(wall, stack->frames[i]) &&
            !is_openmp_runtime(wall, stack->frames[i - 1]) &&
            !(stack->frames[i - 1]->module &&
              text_starts_with(stack->frames[i - 1]->module->name, "libc.")))
            return stack->frames[i - 1];
    return NULL;
}

/* Without OpenMP nothing marks a region's bounds, so all the program's work counts as one. */
static struct region *find_region(struct wall_clock *wall, const struct observation *seen)
{
    const struct frame *body = openmp_body(wall, seen->stack);
    const char *key[] = {seen->process->name, body ? body->function : NULL};
    if (!body || table_count(&wall->regions) >= MOST_REGIONS)
        return table_find(&wall->regions, key, sizeof key);
    bool added;
    struct region *region = table_get(&wall->regions, key, sizeof key, sizeof *region, &added);
    if (added)
        *region =
            (struct region){{NULL, body->function, body->file, body->line, NULL, .program = key[0]},
                            .openmp = true};
    if (body->file == region->place.file && body->line && body->line < region->place.line)
        region->place.line = body->line;
    return region;
}

static void note_barrier(struct wall_clock *wall, const struct observation *seen)
{
    for (uint32_t i = 0; seen->stack && i < seen->stack->depth; i++)
        if (is_openmp_runtime(wall, seen->stack->frames[i]))
            return;
    const char *key[] = {seen->process->name, NULL};
    struct place place = waiting_place(seen);
    bool added;
    struct region *region = table_get(&wall->regions, key, sizeof key, sizeof *region, &added);
    if (added || place_compare(&place, &region->place) < 0)
        region->place = place;
}

/* A main thread that shares in the work gets to it from another entry, so the path stops short. */
static void find_path(const struct observation *seen, struct code_section *section)
{
    const struct site *site = seen->verdict.site;
    uint32_t calls = 0;
    for (uint32_t i = site ? site->index : 0; site && i < seen->stack->depth; i++) {
        const struct frame *frame = seen->stack->frames[i];
        bool outermost =
            frame == site->entry || (section->region && section->region->openmp &&
                                     frame->function == section->region->place.function);
        if (section->depth == PATH_FRAMES || calls == PATH_CALLS || (outermost && calls > 1))
            return;
        section->path[section->depth++] = frame;
        calls += !(frame->flags & FRAME_INLINE);
        if (outermost)
            return;
    }
}

static struct working_thread *follow(struct wall_clock *wall, const struct observation *seen)
{
    struct working_thread *thread = VECTOR_AT(&wall->threads, seen->sample->thread->slot);
    if (seen->repeated && thread->serial == seen->thread_serial)
        return thread;
    struct region *region = find_region(wall, seen);
    struct code_section fresh = {.region = region, .program = seen->process->name};
    find_path(seen, &fresh);
    uintptr_t key[2 + PATH_FRAMES] = {(uintptr_t)region, (uintptr_t)fresh.program};
    for (size_t i = 0; i < fresh.depth; i++)
        key[2 + i] = (uintptr_t)fresh.path[i]->function;
    /* Past the first limit paths are cut to their site, and past the second to nothing. */
    size_t count = table_count(&wall->sections);
    if (count >= MOST_SECTIONS &&
        !table_find(&wall->sections, key, (2 + fresh.depth) * sizeof *key))
        fresh.depth = fresh.depth && (count < 2 * (size_t)MOST_SECTIONS ||
                                      table_find(&wall->sections, key, 3 * sizeof *key));
    bool added;
    struct code_section *section =
        table_get(&wall->sections, key, (2 + fresh.depth) * sizeof *key, sizeof *section, &added);
    if (added) {
        const char *function = fresh.depth ? fresh.path[0]->function : NULL;
        *section = fresh;
        section->crowd =
            table_get(&wall->crowds, &function, sizeof function, sizeof(struct crowd), NULL);
    }
    *thread = (struct working_thread){.serial = seen->thread_serial, .section = section};
    if (fresh.depth)
        thread->place = working_place(seen);
    for (uint32_t i = 0; fresh.depth && i < seen->verdict.site->index; i++)
        thread->in_runtime |= is_openmp_runtime(wall, seen->stack->frames[i]);
    return thread;
}

static struct team *team_of(struct wall_clock *wall, const struct observation *seen, uint64_t shot)
{
    struct team *team = VECTOR_AT(&wall->teams, seen->sample->thread->process->slot);
    if (team->shot != shot)
        *team = (struct team){.shot = shot};
    return team;
}

static void join_crowd(struct crowd *crowd, uint64_t shot)
{
    *crowd = (struct crowd){shot, crowd->shot == shot ? crowd->threads + 1 : 1};
}

/* Returns how many threads work. */
static uint32_t count_teams(struct wall_clock *wall, const struct observed_shot *shot)
{
    uint32_t working = 0;
    for (size_t i = 0; i < shot->count; i++) {
        const struct observation *seen = shot->observations[i];
        struct team *team = team_of(wall, seen, shot->number);
        team->at_lock += seen->purpose == PURPOSE_LOCK;
        bool woken = !seen->active && (seen->sample->state == STATE_RUNNING ||
                                       (seen->sample->flags & SAMPLE_QUEUED));
        team->at_barrier += seen->purpose == PURPOSE_BARRIER && !woken;
        team->released += seen->purpose == PURPOSE_BARRIER && woken;
        if (seen->purpose == PURPOSE_BARRIER && !seen->repeated)
            note_barrier(wall, seen);
        if (!purpose_is_work(seen->purpose))
            continue;
        struct code_section *section = follow(wall, seen)->section;
        struct region *region = section->region;
        join_crowd(section->crowd, shot->number);
        join_crowd(VECTOR_AT(&wall->pool_crowds, seen->pool->id), shot->number);
        team->working++;
        team->region = team->region ? team->region : region;
        team->in_region += region != NULL;
        working++;
    }
    return working;
}

/* Threads beyond the number of CPUs lose nothing by waiting. */
static double usable(uint32_t threads, const struct run *run)
{
    return run->cpus && run->cpus < threads ? run->cpus : threads;
}

static void add_to_region(struct team *team, const struct run *run, double wall_s)
{
    struct region *region = team->region;
    uint32_t busy = team->in_region + team->released, size = busy + team->at_barrier;
    team->booked = true;
    region->whole.wall_s += wall_s;
    region->together_s += busy > 1 ? wall_s : 0;
    region->whole.working_s += wall_s * busy;
    region->whole.waiting_s += wall_s * team->at_barrier;
    region->whole.cpus_s += wall_s * usable(size, run);
    region->whole.idle_cpus_s += wall_s * (usable(size, run) - usable(busy, run));
    region->team = size > region->team ? size : region->team;
}

static void add_to_section(struct wall_clock *wall, const struct observation *seen,
                           const struct observed_shot *shot, uint32_t working)
{
    struct working_thread *thread = &wall->threads.items[seen->sample->thread->slot];
    struct code_section *section = thread->section;
    struct team *team = team_of(wall, seen, shot->number);
    double weight = seen->scope->weight, wall_s = weight / working;
    place_votes_add(&section->lines, &thread->place, wall_s);
    section->wall_s += wall_s;
    section->working_s += weight;
    /* The ranks of a hybrid job all run its serial code at once, each with its team waiting. */
    bool awaited = team->working == 1 && team->at_barrier + team->released;
    bool together =
        !awaited &&
        (section->crowd->threads > 1 || wall->pool_crowds.items[seen->pool->id].threads > 1 ||
         (section->region && section->region->openmp && team->in_region > 1));
    wall->parallel_s += together ? weight : 0;
    wall->openmp_s += together && section->region && section->region->openmp ? weight : 0;
    section->samples++;
    section->together_samples += together;
    if ((working == 1 || awaited) && !team->at_lock && !thread->in_runtime &&
        !(section->region && team->released)) {
        section->alone_s += wall_s;
        section->alone_waiting_s += wall_s * team->at_barrier;
        section->alone_cpus_s += wall_s * usable(1 + team->at_barrier, shot->run);
    }
    if (!section->region)
        return;
    *VECTOR_AT(&section->region->by_member, team->members++) += weight;
    if (team->at_barrier)
        place_votes_add(&section->region->late, &thread->place, wall_s);
    if (!team->booked)
        add_to_region(team, shot->run, wall_s * team->in_region);
}

void wall_clock_shot(struct wall_clock *wall, const struct observed_shot *shot)
{
    double weight = (double)shot->shot->weight_ns / SECOND;
    uint32_t working = count_teams(wall, shot);
    wall->seconds += weight;
    wall->shots++;
    *VECTOR_AT(&wall->by_workers, working) += weight;
    for (size_t i = 0; working && i < shot->count; i++) {
        const struct observation *seen = shot->observations[i];
        if (purpose_is_work(seen->purpose))
            add_to_section(wall, seen, shot, working);
        else if (seen->purpose == PURPOSE_BARRIER)
            team_of(wall, seen, shot->number)->members++;
        /* Short regions can all fall between the shots, but a team spins only after one. */
        if (seen->verdict.category == CATEGORY_SPIN && !strcmp(seen->verdict.kind, "barrier"))
            wall->openmp_s += weight;
    }
}

double wall_clock_unworked(const struct wall_clock *wall)
{
    return wall->seconds > 0 ? wall->by_workers.items[0] / wall->seconds : 0;
}

double wall_clock_alone(const struct wall_clock *wall)
{
    return wall->seconds > 0 && wall->by_workers.count > 1
               ? wall->by_workers.items[1] / wall->seconds
               : 0;
}

double wall_clock_mean_workers(const struct wall_clock *wall)
{
    double seconds = 0, sum = 0;
    for (size_t i = 1; i < wall->by_workers.count; i++) {
        seconds += wall->by_workers.items[i];
        sum += wall->by_workers.items[i] * (double)i;
    }
    return seconds > 0 ? sum / seconds : 0;
}

bool wall_clock_is_parallel(const struct wall_clock *wall)
{
    return wall->seconds > 0 && (wall->parallel_s >= LEAST_PARALLEL * wall->seconds ||
                                 wall->openmp_s >= LEAST_OPENMP * wall->seconds);
}

/* One thread alone is either serial code, or the last of a team at its share of the work. */
static bool is_serial(const struct code_section *section)
{
    const struct region *region = section->region;
    if ((double)section->together_samples > STRAY_MEETINGS * (double)section->samples ||
        2 * section->alone_s < section->wall_s)
        return false;
    return !region || !region->openmp ||
           (section->samples >= FEWEST_SERIAL_SAMPLES &&
            region->together_s >= LEAST_TOGETHER * region->whole.wall_s);
}

static struct wall_function *function_of(struct wall_clock *wall,
                                         const struct code_section *section, const char *name)
{
    const char *key[] = {section->program, name};
    return table_get(&wall->functions, key, sizeof key, sizeof(struct wall_function), NULL);
}

static void add_function(struct wall_clock *wall, const struct code_section *section)
{
    struct place place = place_votes_best(&section->lines).place;
    struct wall_function *function = function_of(wall, section, place.function);
    function->wall_s += section->wall_s;
    function->working_s += section->working_s;
    struct place_vote own = {place, section->wall_s};
    if (place_vote_beats(&own, &function->leading))
        function->leading = own;
    double tail_s = !section->serial && section->together_samples ? section->alone_s : 0;
    function->tail_s += tail_s;
    wall->tail_s += tail_s;
    for (size_t i = 0; i < section->depth; i++) {
        function = function_of(wall, section, section->path[i]->function);
        function->within_s += section->wall_s;
        function->serial_within_s += section->serial ? section->wall_s : 0;
    }
}

/* To the innermost function that is serial itself. */
static struct place serial_place(struct wall_clock *wall, const struct code_section *section)
{
    struct place place = place_votes_best(&section->lines).place;
    for (size_t i = 0; i < section->depth; i++) {
        const struct frame *frame = section->path[i];
        const struct wall_function *function = function_of(wall, section, frame->function);
        if (function->serial_within_s < MOSTLY_SERIAL * function->within_s)
            continue;
        if (i)
            place = (struct place){NULL,
                                   frame->function,
                                   frame->file,
                                   frame->line,
                                   i + 1 < section->depth ? section->path[i + 1]->function : NULL,
                                   .program = place.program};
        break;
    }
    return place;
}

static void add_serial(struct wall_clock *wall, const struct code_section *section)
{
    struct place place = serial_place(wall, section);
    struct wall_function *function = function_of(wall, section, place.function);
    struct place_vote own = {place, section->alone_s};
    if (place_vote_beats(&own, &function->leading_serial))
        function->leading_serial = own;
    function->serial_s += section->alone_s;
    wall->serial_s += section->alone_s;
}

/* Adds so much of the section's time. */
static void add_times(struct place_times *times, const struct place *leading,
                      const struct code_section *section, double part)
{
    times->line_s += part * place_votes_on_line(&section->lines, leading);
    VECTOR_FOR_EACH (vote, &section->lines.votes) {
        times->call_s += vote->place.call == leading->call ? part * vote->seconds : 0;
        times->caller_s += vote->place.caller == leading->caller ? part * vote->seconds : 0;
    }
}

/* Once each function has its leading places. */
static void add_lines(struct wall_clock *wall, const struct code_section *section)
{
    const char *own = place_votes_best(&section->lines).place.function;
    struct wall_function *function = function_of(wall, section, own);
    add_times(&function->times, &function->leading.place, section, 1);
    if (!section->serial || section->wall_s <= 0)
        return;
    struct place place = serial_place(wall, section);
    function = function_of(wall, section, place.function);
    const struct place *leading = &function->leading_serial.place;
    struct place_times *times = &function->serial_times;
    if (place.function == own) {
        add_times(times, leading, section, section->alone_s / section->wall_s);
        return;
    }
    times->line_s += place.line == leading->line ? section->alone_s : 0;
    times->caller_s += place.caller == leading->caller ? section->alone_s : 0;
}

static void take_out_of_region(const struct code_section *section)
{
    struct team_time *rest = &section->region->parallel;
    rest->wall_s -= section->alone_s;
    rest->working_s -= section->alone_s;
    rest->waiting_s -= section->alone_waiting_s;
    rest->cpus_s -= section->alone_cpus_s;
    rest->idle_cpus_s -= section->alone_cpus_s - section->alone_s;
}

static void finish_region(struct region *region, double period_s)
{
    const struct team_time *time = &region->parallel;
    double team_s = time->waiting_s + time->working_s, most = 0, sum = 0;
    region->imbalance = team_s > 0 ? fmax(time->waiting_s / team_s, 0) : 0;
    region->idle_cpus = time->cpus_s > 0 ? fmax(time->idle_cpus_s / time->cpus_s, 0) : 0;
    VECTOR_FOR_EACH (seconds, &region->by_member) {
        most = fmax(most, *seconds);
        sum += *seconds;
    }
    most -= CHANCE_DEVIATIONS * sqrt(most * period_s);
    region->spread = most > 0 && region->team ? fmax(1 - sum / region->team / most, 0) : 0;
}

static int compare_functions(const void *left, const void *right)
{
    const struct wall_function *a = *(struct wall_function *const *)left,
                               *b = *(struct wall_function *const *)right;
    int order = time_compare(a->wall_s, b->wall_s);
    return order ? order : place_compare(&a->leading.place, &b->leading.place);
}

void wall_clock_finish(struct wall_clock *wall)
{
    table_deinit(&wall->functions);
    wall->ranked.count = 0;
    wall->serial_s = wall->tail_s = 0;
    TABLE_FOR_EACH (struct code_section, section, &wall->sections) {
        section->serial = wall_clock_is_parallel(wall) && is_serial(section);
        add_function(wall, section);
    }
    TABLE_FOR_EACH (struct region, region, &wall->regions)
        region->parallel = region->whole;
    TABLE_FOR_EACH (const struct code_section, section, &wall->sections) {
        if (section->serial)
            add_serial(wall, section);
        if (section->serial && section->region)
            take_out_of_region(section);
    }
    TABLE_FOR_EACH (const struct code_section, section, &wall->sections)
        add_lines(wall, section);
    TABLE_FOR_EACH (struct region, region, &wall->regions)
        finish_region(region, wall->seconds / (double)wall->shots);
    TABLE_FOR_EACH (struct wall_function, function, &wall->functions)
        VECTOR_PUSH(&wall->ranked, function);
    VECTOR_SORT(&wall->ranked, compare_functions);
}

static struct place place_for_time(struct place place, const struct place_times *times,
                                   double seconds, double whole_s)
{
    place.call = times->call_s >= NEARLY_ALL * seconds ? place.call : NULL;
    place.caller = times->caller_s >= NEARLY_ALL * seconds ? place.caller : NULL;
    return place_with_line_share(place, seconds / whole_s, times->line_s / whole_s);
}

struct place wall_function_place(const struct wall_function *function, double whole_s)
{
    return place_for_time(function->leading.place, &function->times, function->wall_s, whole_s);
}

struct place wall_function_serial_place(const struct wall_function *function, double whole_s)
{
    return place_for_time(function->leading_serial.place, &function->serial_times,
                          function->serial_s, whole_s);
}
