#include "tests/unit/support/generated_run.h"

#include "base/clock.h"
#include "base/table.h"
#include "tests/unit/support/seeded.h"

#include <inttypes.h>

#define DEEPEST 24
#define PICK(generator, array) (array)[seeded_below(&(generator)->random, ARRAY_LENGTH(array))]

static const struct module modules[] = {
    {.id = 0, .path = "/opt/an \"app\"\\é", .name = "an \"app\"\\é"},
    {.id = 1, .path = "/usr/lib/libc.so.6", .name = "libc.so.6", .build_id = "93ac61ec5a8eb139"},
};
static const struct descriptor descriptors[] = {
    {.id = 0, .kind = DESCRIPTOR_OTHER, .name = ""},
    {.id = 1, .kind = DESCRIPTOR_FILE, .name = "/data/<b>&.csv"},
    {.id = 2, .kind = DESCRIPTOR_EVENT, .name = "anon_inode:[eventpoll]"},
    {3, DESCRIPTOR_SOCKET, "socket:[7]", 9, true, "tcp", "[::1]:80", "[::1]:4000", 12, NO_RANK,
     "peer", true, .origin_gap = ORIGIN_UNSEEN},
};
static const struct watched_set watches[] = {
    {.id = 0, .total = 70000},
    {1, 3, 2, (const struct descriptor *[]){&descriptors[3], &descriptors[1]}},
};
static const struct lock_home homes[] = {
    {.id = 0, .kind = HOME_HEAP},
    {.id = 1, .kind = HOME_STATIC, .name = "pool.shards[3].\"mutex\"", .variable = true},
    {.id = 2, .kind = HOME_FILE, .name = "/run/<b>.lock", .object = "fe:1:77"},
};
static const char *const library_functions[] = {"__lll_lock_wait",   "pthread_mutex_lock", "poll",
                                                "pthread_cond_wait", "sched_yield",        "read"};
static const char *const syscalls[] = {"futex", "poll", "read", "epoll_wait", NULL};
static const char *const thread_names[] = {"worker", "io \"1\"", "", "запись", "a\\x1b"};
static const int64_t timeouts[] = {TIMEOUT_NONE, TIMEOUT_UNKNOWN, 0, SECOND, INT64_MAX};

struct made_stack {
    struct stack stack;
    const struct frame *frames[DEEPEST];
};

struct made_thread {
    struct thread thread;
    struct sample sample;
};

struct generator {
    struct run_plan plan;
    struct sink *sink;
    struct seeded random;
    struct table strings;
    size_t frame_count, thread_count;
    struct frame *frames;
    struct made_stack *stacks;
    struct process *processes;
    struct made_thread *threads;
    const struct sample **order;
    int32_t next_id; /* of a process or thread */
};

struct run_plan run_plan_draw(uint64_t seed)
{
    struct seeded random = {seed};
    struct run_plan plan = {.seed = seed};
    plan.processes = 1 + seeded_below(&random, 3);
    plan.threads = 1 + seeded_below(&random, 4);
    plan.shots = seeded_below(&random, 30);
    plan.period_ns = MILLISECOND << seeded_below(&random, 12);
    plan.change = seeded_uniform(&random);
    plan.churn = seeded_uniform(&random);
    return plan;
}

static uint32_t below(struct generator *generator, uint32_t bound)
{
    return seeded_below(&generator->random, bound);
}

static bool chance(struct generator *generator, double probability)
{
    return seeded_chance(&generator->random, probability);
}

static const char *numbered(struct generator *generator, const char *prefix, uint64_t number)
{
    AUTO_FREE char *text = xasprintf("%s%" PRIu64, prefix, number);
    return table_intern(&generator->strings, text);
}

/* A frame depends on its id alone, so that runs have frames in common. */
static void make_frames(struct generator *generator)
{
    generator->frame_count = ARRAY_LENGTH(library_functions) + 2 * generator->plan.stacks;
    generator->frames = xcalloc(generator->frame_count, sizeof *generator->frames);
    for (uint32_t id = 0; id < generator->frame_count; id++) {
        bool in_library = id < ARRAY_LENGTH(library_functions);
        generator->frames[id] = (struct frame){
            .id = id,
            .module = id == 9 ? NULL : &modules[in_library],
            .address = id == 9 ? UINT64_MAX : 0x1000 + 0x235 * id,
            .function = in_library ? library_functions[id] : numbered(generator, "step_", id / 2),
            .file = in_library ? NULL : numbered(generator, "src/part_", id / 16),
            .line = in_library ? 0 : 7 * id,
            .callee = id % 5 ? NULL : "MPI_Wait",
            .flags = id == 7 ? FRAME_PAUSE | FRAME_INFERRED : 0,
            .language = id == 5 ? LANGUAGE_PYTHON : LANGUAGE_NATIVE,
        };
    }
}

static void make_stacks(struct generator *generator)
{
    generator->stacks = xcalloc(generator->plan.stacks, sizeof *generator->stacks);
    for (uint32_t id = 0; id < generator->plan.stacks; id++) {
        struct made_stack *made = &generator->stacks[id];
        made->stack = (struct stack){.id = id, .frames = made->frames};
        made->stack.depth = 1 + below(generator, DEEPEST);
        made->stack.end = chance(generator, 0.2) ? below(generator, STACK_CODE_CHANGED + 1) : 0;
        for (uint32_t i = 0; i < made->stack.depth; i++) {
            size_t choices = i || id % 2 ? generator->frame_count : ARRAY_LENGTH(library_functions);
            made->frames[i] = &generator->frames[below(generator, choices)];
        }
    }
}

static struct lock_state draw_lock_state(struct generator *generator)
{
    struct lock_state state = {.form = below(generator, LOCK_FILE + 1)};
    state.word = UINT32_MAX - below(generator, 2);
    state.owner = 1000 + (int32_t)below(generator, 4);
    state.owner_pid = 1000;
    state.owner_exited = chance(generator, 0.1);
    state.owner_name = chance(generator, 0.1) ? modules[0].name : NULL;
    return state;
}

static void draw_lock_use(struct generator *generator, struct lock_use *use)
{
    use->home = &PICK(generator, homes);
    use->offset = 64 * (uint64_t)below(generator, 2);
    use->address = UINT64_MAX - 4095 + use->offset;
    use->turns = below(generator, 3);
    use->state = draw_lock_state(generator);
}

static void change_sample(struct generator *generator, struct made_thread *made)
{
    struct sample *sample = &made->sample;
    *sample = (struct sample){.thread = &made->thread, .timeout_ns = TIMEOUT_NONE};
    sample->stack = &generator->stacks[below(generator, generator->plan.stacks)].stack;
    sample->cpu = generator->plan.job_ranks ? (int32_t)made->thread.process->slot
                                            : made->thread.process->rank;
    if (made->thread.slot % generator->plan.threads == 0) {
        sample->flags = SAMPLE_INTERRUPTED;
        if (generator->plan.job_ranks && chance(generator, 0.5))
            sample->callers = 1 + below(generator, UINT16_MAX);
        if (chance(generator, 0.7))
            return;
    } else {
        sample->state =
            chance(generator, 0.7) ? STATE_SLEEPING : below(generator, STATE_UNREADABLE + 1);
    }
    if (sample->state == STATE_UNREADABLE) {
        sample->stack = NULL;
        sample->cpu = -1;
        return;
    }
    sample->flags |= SAMPLE_IN_KERNEL;
    sample->syscall = PICK(generator, syscalls);
    for (uint32_t i = below(generator, SYSCALL_ARGUMENTS + 1); i < SYSCALL_ARGUMENTS; i += 3)
        sample->arguments[i] = i % 2 ? 128 : UINT64_MAX - 8 * below(generator, 4);
    sample->timeout_ns = PICK(generator, timeouts);
    sample->descriptor = chance(generator, 0.3) ? &PICK(generator, descriptors) : NULL;
    sample->watch = sample->descriptor && sample->descriptor->id >= 2
                        ? &watches[sample->descriptor->id - 2]
                        : NULL;
    sample->wchan = sample->state == STATE_DISK ? "io_schedule" : NULL;
    if (sample->syscall == syscalls[0])
        draw_lock_use(generator, &sample->lock);
}

static void start_thread(struct generator *generator, uint32_t slot)
{
    struct made_thread *made = &generator->threads[slot];
    made->thread = (struct thread){.slot = slot,
                                   .process = &generator->processes[slot / generator->plan.threads],
                                   .tid = generator->next_id++,
                                   .name = PICK(generator, thread_names)};
    change_sample(generator, made);
}

static void join_job(struct process *process, const struct run_plan *plan)
{
    process->rank = (int32_t)(plan->seed * plan->processes + process->slot);
    process->ranks = (int32_t)plan->job_ranks;
    process->job = "4711";
    process->launch = 1;
    process->flags = PROCESS_MPI;
}

static void start_process(struct generator *generator, uint32_t slot)
{
    generator->processes[slot] = (struct process){
        .slot = slot,
        .pid = generator->next_id,
        .parent = 999,
        .start_ticks = 123456789 + generator->next_id,
        .name = modules[0].name,
        .executable = modules[0].path,
        .rank = generator->plan.seed % 4 == 3 ? NO_RANK : (int32_t)slot,
        .job = generator->plan.seed % 4 == 3 ? NULL : "4711",
    };
    if (generator->plan.job_ranks)
        join_job(&generator->processes[slot], &generator->plan);
    for (uint32_t i = 0; i < generator->plan.threads; i++)
        start_thread(generator, slot * generator->plan.threads + i);
}

static struct error *send_usage(struct generator *generator, const struct process *process,
                                const struct thread *thread)
{
    struct usage usage = {.process = process, .thread = thread, .wall_ns = SECOND};
    usage.wall_ns += below(generator, MILLISECOND);
    if (!thread || thread->slot % generator->plan.threads == 0) {
        usage.user_ns = below(generator, 50) * 10 * MILLISECOND;
        usage.system_ns = below(generator, 50) * 10 * MILLISECOND;
        usage.children_ns = thread ? 0 : below(generator, 2) * MILLISECOND;
        usage.unseen_user_ns = usage.children_ns / 2;
        usage.unseen_system_ns = usage.children_ns / 4;
    }
    if (thread && usage.user_ns) {
        usage.cpu_ns = usage.user_ns + usage.system_ns + below(generator, MILLISECOND);
        usage.queued_ns = below(generator, MILLISECOND);
        usage.voluntary_switches = below(generator, 100);
        usage.involuntary_switches = below(generator, 100);
        usage.migrations = below(generator, 3);
        usage.minor_faults = below(generator, 1000);
        usage.major_faults = below(generator, 2);
    }
    return SINK_SEND(generator->sink, EVENT_USAGE, usage, &usage);
}

static struct error *send_resources(struct generator *generator, const struct process *process,
                                    unsigned shot)
{
    uint64_t step = shot + process->slot + 1;
    struct resources read = {.process = process,
                             .time_ns = shot * generator->plan.period_ns,
                             .flags = RESOURCES_MEMORY | RESOURCES_IO,
                             .cpus = process->slot % 2 ? "0-3,8" : "4",
                             .settings = "OMP_NUM_THREADS=4",
                             .memory = {step << 20, step << 21, step << 10},
                             .io = {step << 30, step << 12, step << 9, step},
                             .reaped_faults = 7};
    if (!process->slot) {
        read.quota = (struct cpu_quota){"/job", MILLISECOND, SECOND, 2 * step, step, 3 * step};
        read.limit = (struct memory_limit){"/user", UINT64_C(1) << 40, step << 22, step};
        read.descendants = (struct descendants){2, (int64_t)step, "cc1"};
        read.counters = (struct counters){COUNTERS_COUNTING, 15, SECOND, {9000, 8000, 70, 60}};
    }
    return SINK_SEND(generator->sink, EVENT_RESOURCES, resources, &read);
}

static struct error *end_thread(struct generator *generator, uint32_t slot)
{
    const struct thread *thread = &generator->threads[slot].thread;
    if (chance(generator, 0.5))
        TRY(send_usage(generator, thread->process, thread));
    return SINK_SEND(generator->sink, EVENT_THREAD_END, thread, thread);
}

static struct error *replace_process(struct generator *generator, uint32_t slot)
{
    for (uint32_t i = 0; i < generator->plan.threads; i++)
        TRY(end_thread(generator, slot * generator->plan.threads + i));
    TRY(SINK_SEND(generator->sink, EVENT_PROCESS_END, process, &generator->processes[slot]));
    start_process(generator, slot);
    return NULL;
}

static struct error *churn(struct generator *generator)
{
    uint32_t slot = below(generator, generator->thread_count);
    switch (below(generator, 5)) {
    case 0:
        return replace_process(generator, slot / generator->plan.threads);
    case 1:
        generator->threads[slot].thread.name = PICK(generator, thread_names);
        generator->threads[slot].thread.renames++;
        return NULL;
    case 2: {
        const struct sample *first = generator->order[0];
        generator->order[0] = generator->order[slot];
        generator->order[slot] = first;
        return NULL;
    }
    default:
        TRY(end_thread(generator, slot));
        start_thread(generator, slot);
        return NULL;
    }
}

static struct error *send_shot(struct generator *generator, unsigned number)
{
    const struct run_plan *plan = &generator->plan;
    for (size_t slot = 0; slot < generator->thread_count; slot++) {
        if (slot % plan->threads == 0 || chance(generator, plan->change))
            change_sample(generator, &generator->threads[slot]);
    }
    if (chance(generator, plan->churn))
        TRY(churn(generator));
    if (chance(generator, plan->change)) {
        struct reading reading = {generator->processes, UINT64_MAX - 4095,
                                  draw_lock_state(generator)};
        TRY(SINK_SEND(generator->sink, EVENT_READING, reading, &reading));
    }
    struct shot shot = {.count = generator->thread_count, .samples = generator->order};
    shot.time_ns = plan->period_ns * (number + seeded_uniform(&generator->random));
    shot.weight_ns = plan->period_ns;
    shot.pause_ns = below(generator, 100) * MICROSECOND;
    shot.late = chance(generator, 0.05);
    shot.missed = chance(generator, 0.05);
    TRY(SINK_SEND(generator->sink, EVENT_SHOT, shot, &shot));
    for (size_t slot = 0; slot < generator->thread_count; slot++)
        generator->threads[slot].sample.repeated = slot % 2;
    return NULL;
}

static struct error *send_middle(struct generator *generator)
{
    for (unsigned number = 0; number < generator->plan.shots; number++) {
        TRY(send_shot(generator, number));
        for (size_t slot = 0; !number && slot < generator->plan.processes; slot++)
            TRY(send_resources(generator, &generator->processes[slot], 0));
    }
    for (size_t slot = 0; slot < generator->thread_count; slot++) {
        const struct thread *thread = &generator->threads[slot].thread;
        TRY(send_usage(generator, thread->process, thread));
    }
    for (size_t slot = 0; slot < generator->plan.processes; slot++) {
        TRY(send_usage(generator, &generator->processes[slot], NULL));
        TRY(send_resources(generator, &generator->processes[slot], generator->plan.shots));
    }
    if (chance(generator, 0.3))
        TRY(SINK_SEND(generator->sink, EVENT_WARNING, warning, "a \"made-up\" warning"));
    return NULL;
}

static struct error *send_run(struct generator *generator)
{
    const struct run_plan *plan = &generator->plan;
    struct run run = {
        .id = numbered(generator, "run", plan->seed),
        .host = numbered(generator, "node", plan->seed),
        .boot_id = numbered(generator, "boot", plan->seed),
        .kernel = "6.1.0",
        .architecture = "x86_64",
        .version = STACKSHOT_VERSION,
        .start_unix_ns = 1700000000 * SECOND + (int64_t)(plan->seed % 1000) * MILLISECOND + 1,
        .rate = (double)SECOND / plan->period_ns,
        .stop = plan->seed % (STOP_NONE + 1),
        .priority = PRIORITY_SHORT_SLICE,
        .cpus = 128,
    };
    struct error *error = SINK_SEND(generator->sink, EVENT_RUN_BEGIN, run, &run);
    if (!error)
        error = send_middle(generator);
    struct run_end end = {below(generator, END_TORN), plan->shots * plan->period_ns};
    return error_first(error, SINK_SEND(generator->sink, EVENT_RUN_END, end, &end));
}

struct error *run_generate(const struct run_plan *plan, struct sink *sink)
{
    struct generator generator = {.plan = *plan, .sink = sink, .random = {~plan->seed}};
    generator.plan.period_ns = plan->period_ns ? plan->period_ns : 20 * MILLISECOND;
    generator.plan.stacks = plan->stacks ? plan->stacks : 12;
    generator.next_id = 1000;
    generator.thread_count = plan->processes * plan->threads;
    generator.processes = xcalloc(plan->processes, sizeof *generator.processes);
    generator.threads = xcalloc(generator.thread_count, sizeof *generator.threads);
    generator.order = xcalloc(generator.thread_count, sizeof *generator.order);
    make_frames(&generator);
    struct seeded own = generator.random;
    if (plan->job_ranks)
        generator.random = (struct seeded){1};
    make_stacks(&generator);
    if (plan->job_ranks)
        generator.random = own;
    for (uint32_t slot = 0; slot < plan->processes; slot++)
        start_process(&generator, slot);
    for (size_t slot = 0; slot < generator.thread_count; slot++)
        generator.order[slot] = &generator.threads[slot].sample;

    struct error *error = send_run(&generator);
    free(generator.frames);
    free(generator.stacks);
    free(generator.processes);
    free(generator.threads);
    free(generator.order);
    table_deinit(&generator.strings);
    return error;
}
