#include "aggregate/views/resources/bindings.h"

#include "aggregate/ranks/rank_set.h"
#include "base/clock.h"
#include "base/limits.h"

#include <math.h>
#include <string.h>

#define RUNTIME_TRIES 16 /* stacks of a thread that are searched for its runtime */
#define NOTABLE_POOL 0.25
#define NOTABLE_PROGRAM 0.05 /* of the busiest one's active time */

static void forget(struct bound_process *process)
{
    if (process->binding && !process->settled) {
        table_deinit(&process->binding->members);
        free(process->binding);
    }
    *process = (struct bound_process){0};
}

void bindings_deinit(struct bindings *bindings)
{
    VECTOR_FOR_EACH (process, &bindings->processes)
        forget(process);
    TABLE_FOR_EACH (struct binding, binding, &bindings->all)
        table_deinit(&binding->members);
    table_deinit(&bindings->all);
    VECTOR_DEINIT(&bindings->processes);
    VECTOR_DEINIT(&bindings->threads);
    VECTOR_DEINIT(&bindings->frames);
    VECTOR_DEINIT(&bindings->cpus);
    VECTOR_DEINIT(&bindings->touched);
}

static enum pool_runtime runtime_of(struct bindings *bindings, const struct observation *seen)
{
    struct thread_runtime *known = VECTOR_AT(&bindings->threads, seen->sample->thread->slot);
    if (known->serial != seen->thread_serial)
        *known = (struct thread_runtime){.serial = seen->thread_serial};
    if (!known->runtime && seen->stack && !seen->repeated && known->tries < RUNTIME_TRIES) {
        known->tries++;
        known->runtime = pool_runtime_of(&bindings->frames, seen->stack);
    }
    return known->runtime;
}

static bool spins_on_cpu(const struct observation *seen)
{
    const char *call = seen->sample->syscall;
    return seen->verdict.category == CATEGORY_SPIN && strcmp(seen->verdict.kind, "poll") != 0 &&
           (!call || strcmp(call, "sched_yield") != 0);
}

static bool is_in_fault(const struct sample *sample)
{
    if (sample->state == STATE_RUNNING)
        return sample->flags & SAMPLE_FAULT;
    return sample->state != STATE_STOPPED && sample->flags & SAMPLE_IN_KERNEL && !sample->syscall;
}

static struct cpu_use *use_of(struct bindings *bindings, const struct sample *sample, uint64_t shot)
{
    struct cpu_use *use = VECTOR_AT(&bindings->cpus, (size_t)sample->cpu);
    if (use->shot != shot)
        *use = (struct cpu_use){.shot = shot};
    return use;
}

static void add_runnable(struct bindings *bindings, struct bound_process *process,
                         const struct observation *seen, uint64_t shot, double weight)
{
    struct binding *binding = process->binding;
    struct cpu_demand *demand = &binding->demand;
    unsigned sharing = seen->sample->cpu < 0 ? 1 : use_of(bindings, seen->sample, shot)->runnable;
    demand->runnable += weight;
    demand->crowded += weight * (sharing - 1) / sharing;
    demand->spinning += spins_on_cpu(seen) ? weight : 0;
    demand->by_runtime[runtime_of(bindings, seen)] += weight;
    binding->runnable++;
    binding->contended |= sharing > 1;
    binding->processes += process->runnable_in != shot;
    process->runnable_in = shot;
}

static void add_sample(struct bindings *bindings, const struct observation *seen, uint64_t shot,
                       double weight)
{
    const struct sample *sample = seen->sample;
    struct bound_process *process = VECTOR_AT(&bindings->processes, sample->thread->process->slot);
    process->known = seen->process;
    if (!process->binding)
        process->binding = NEW(struct binding);
    if (!seen->active && sample->state != STATE_RUNNING)
        return;
    struct binding *binding = process->binding;
    if (binding->shot != shot) {
        VECTOR_PUSH(&bindings->touched, binding);
        binding->shot = shot;
        binding->runnable = binding->processes = 0;
        binding->contended = false;
    }
    binding->demand.active += weight;
    if (sample->state == STATE_RUNNING)
        add_runnable(bindings, process, seen, shot, weight);
    binding->demand.faulting += is_in_fault(sample) ? weight : 0;
}

/* Threads compete for CPUs whether or not the filters let them through. */
void bindings_add_shot(struct bindings *bindings, const struct observed_shot *shot)
{
    const struct sample *const *samples = shot->shot->samples;
    double weight = (double)shot->shot->weight_ns / SECOND;
    bindings->strings = &shot->catalog->strings;
    if (!bindings->host)
        bindings->host = table_intern(bindings->strings, shot->run->host);
    for (size_t i = 0; i < shot->shot->count; i++)
        if (samples[i]->state == STATE_RUNNING && samples[i]->cpu >= 0)
            use_of(bindings, samples[i], shot->number)->runnable++;
    bindings->touched.count = 0;
    for (size_t i = 0; i < shot->shot->count; i++)
        if (shot->by_slot[samples[i]->thread->slot]->sample)
            add_sample(bindings, shot->by_slot[samples[i]->thread->slot], shot->number, weight);
    VECTOR_FOR_EACH (each, &bindings->touched) {
        struct binding *binding = *each;
        binding->demand.with_threads += weight * binding->runnable * binding->runnable;
        binding->demand.with_processes += weight * binding->runnable * binding->processes;
        binding->demand.busy_s += weight;
        binding->demand.contended_s += binding->contended ? weight : 0;
    }
}

static unsigned count_cpus(const char *list)
{
    unsigned long count = 0;
    for (char *end; list; list = *end == ',' ? end + 1 : NULL) {
        unsigned long first = strtoul(list, &end, 10), last = first;
        if (*end == '-')
            last = strtoul(end + 1, &end, 10);
        if (end == list || last < first || last > LIMIT_CPU || count > LIMIT_CPU)
            return 0;
        count += last - first + 1;
    }
    return (unsigned)count;
}

static struct binding *get_binding(struct bindings *bindings, const char *cpus)
{
    const char *key[] = {bindings->host, table_intern(bindings->strings, cpus)};
    bool added;
    struct binding *binding = table_get(&bindings->all, key, sizeof key, sizeof *binding, &added);
    if (added)
        *binding = (struct binding){key[0], key[1], .cpu_count = count_cpus(cpus)};
    return binding;
}

static void cpu_demand_add(struct cpu_demand *to, const struct cpu_demand *from)
{
    to->active += from->active;
    to->runnable += from->runnable;
    to->crowded += from->crowded;
    to->spinning += from->spinning;
    to->faulting += from->faulting;
    for (enum pool_runtime runtime = 0; runtime < POOL_RUNTIMES; runtime++)
        to->by_runtime[runtime] += from->by_runtime[runtime];
    to->with_threads += from->with_threads;
    to->with_processes += from->with_processes;
    to->cpu += from->cpu;
    to->queued += from->queued;
    to->major_faults += from->major_faults;
    to->busy_s += from->busy_s;
    to->contended_s += from->contended_s;
}

static void settle(struct bound_process *process, struct binding *binding)
{
    if (!process->settled) {
        cpu_demand_add(&binding->demand, &process->binding->demand);
        free(process->binding);
    }
    process->binding = binding;
    process->settled = true;
    table_get(&binding->members, &process->known, sizeof(void *), 0, NULL);
}

/* One that was too short-lived to be read has inherited its CPUs. */
static void end_process(struct bindings *bindings, struct bound_process *process)
{
    if (process->binding && !process->settled)
        settle(process,
               bindings->only && !bindings->several ? bindings->only : get_binding(bindings, NULL));
    forget(process);
}

static void add_reading(struct bindings *bindings, const struct resources *reading)
{
    struct bound_process *process = VECTOR_AT(&bindings->processes, reading->process->slot);
    if (!process->binding || !count_cpus(reading->cpus))
        return;
    struct binding *binding = get_binding(bindings, reading->cpus);
    settle(process, binding);
    if (reading->settings)
        binding->settings = table_intern(bindings->strings, reading->settings);
    bindings->several |= bindings->only && bindings->only != binding;
    bindings->only = binding;
}

void bindings_accept(struct bindings *bindings, const struct event *event)
{
    if (event->type == EVENT_RESOURCES) {
        add_reading(bindings, event->resources);
    } else if (event->type == EVENT_USAGE && event->usage->thread) {
        struct binding *binding =
            VECTOR_AT(&bindings->processes, event->usage->process->slot)->binding;
        if (binding) {
            binding->demand.cpu += (double)event->usage->cpu_ns / SECOND;
            binding->demand.major_faults += (double)event->usage->major_faults;
            binding->demand.queued += (double)event->usage->queued_ns / SECOND;
        }
    } else if (event->type == EVENT_PROCESS_END) {
        end_process(bindings, VECTOR_AT(&bindings->processes, event->process->slot));
    } else if (event->type == EVENT_RUN_END) {
        VECTOR_FOR_EACH (process, &bindings->processes)
            end_process(bindings, process);
        bindings->host = NULL;
        bindings->only = NULL;
        bindings->several = false;
    }
}

struct cpu_demand bindings_demand(const struct bindings *bindings)
{
    struct cpu_demand whole = {0};
    TABLE_FOR_EACH (const struct binding, binding, &bindings->all)
        cpu_demand_add(&whole, &binding->demand);
    return whole;
}

/* Without the kernel's count, only the wait behind sampled threads is known. */
double cpu_demand_waiting(const struct cpu_demand *demand)
{
    if (demand->cpu > 0)
        return demand->queued / (demand->cpu + demand->queued);
    return demand->runnable > 0 ? demand->crowded / demand->runnable : 0;
}

double cpu_demand_threads(const struct cpu_demand *demand)
{
    return demand->runnable > 0 ? demand->with_threads / demand->runnable : 0;
}

static int compare_ranks(const void *left, const void *right)
{
    return *(const int32_t *)left - *(const int32_t *)right;
}

static char *name_ranks(const struct binding *binding)
{
    VECTOR(int32_t) ranks = {0};
    TABLE_FOR_EACH (const void, member, &binding->members) {
        const struct known_process *process = *(const struct known_process **)table_key(member);
        if (process->rank != NO_RANK)
            VECTOR_PUSH(&ranks, process->rank);
    }
    VECTOR_SORT(&ranks, compare_ranks);
    struct rank_set set = {0};
    VECTOR_FOR_EACH (rank, &ranks)
        rank_set_add(&set, *rank);
    char *text = ranks.count ? rank_set_phrase(&set) : NULL;
    rank_set_deinit(&set);
    VECTOR_DEINIT(&ranks);
    return text;
}

char *binding_name(const struct binding *binding)
{
    char *ranks = name_ranks(binding);
    if (ranks)
        return ranks;
    struct table programs = {0};
    const char *busiest = "no process";
    double most = -1;
    TABLE_FOR_EACH (const void, member, &binding->members) {
        const struct known_process *process = *(const struct known_process **)table_key(member);
        double *time = table_get(&programs, &process->name, sizeof(void *), sizeof *time, NULL);
        *time += scope_sums(&process->scope, BASIS_ACTIVE).sum;
        int order = time_compare(*time, most);
        if (order < 0 || (!order && strcmp(process->name, busiest) < 0)) {
            most = *time;
            busiest = process->name;
        }
    }
    size_t count = 0;
    TABLE_FOR_EACH (const double, time, &programs)
        count += *time >= NOTABLE_PROGRAM * most;
    table_deinit(&programs);
    if (count < 2)
        return xstrdup(busiest);
    return xasprintf("%s and %zu other program%s", busiest, count - 1, count == 2 ? "" : "s");
}

const char *binding_variable(const struct binding *binding)
{
    const double *times = binding->demand.by_runtime;
    enum pool_runtime largest = POOL_NONE + 1;
    for (enum pool_runtime runtime = largest; runtime < POOL_RUNTIMES; runtime++)
        largest = times[runtime] > times[largest] ? runtime : largest;
    return times[largest] > NOTABLE_POOL * binding->demand.runnable
               ? pool_variable(largest, binding->settings)
               : NULL;
}

unsigned binding_fitting_threads(const struct binding *binding, double cpus)
{
    const struct cpu_demand *demand = &binding->demand;
    double processes = demand->runnable > 0 ? round(demand->with_processes / demand->runnable) : 1;
    return (unsigned)fmin(fmax(floor(cpus / fmax(processes, 1)), 1), LIMIT_CPU);
}
