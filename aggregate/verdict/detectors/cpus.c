/* Threads that are runnable and get no CPU: for a quota, for each other, or for other programs. */
#include "aggregate/verdict/holdup.h"
#include "aggregate/views/resources/resources.h"
#include "base/text.h"

#include <math.h>
#include <string.h>

#define FEWEST_SHOTS 10
#define SHORTEST_WAIT 0.15    /* seconds, in all */
#define NOTABLE_THROTTLED 0.1 /* of runnable time */
#define NOTABLE_WAITING 0.25  /* likewise */
#define NOTABLE_FOR_OTHERS 0.4
#define NOTABLE_STAKE 0.2
#define NOTABLE_SPINNING 0.1
#define CROWDED 1.2       /* runnable threads to a CPU */
#define NOTABLE_PART 0.02 /* of all runnable time, which a set of CPUs must have */
/* Threads that only take turns lose nothing, and the same work would take as long with fewer. */
#define WITHOUT_WASTE 0.5

/* Of active time. */
static double waiting_share(const struct cpu_demand *demand)
{
    return demand->active > 0 ? cpu_demand_waiting(demand) * demand->runnable / demand->active : 0;
}

/* One crowded rank holds up the others, so it is the worst that counts and not the mean. */
static const struct binding *most_starved(const struct bindings *bindings, double runnable_s)
{
    const struct binding *worst = NULL;
    double most_s = SHORTEST_WAIT;
    TABLE_FOR_EACH (const struct binding, binding, &bindings->all) {
        double waited_s = cpu_demand_waiting(&binding->demand) * binding->demand.runnable;
        if (waited_s > most_s && (binding->demand.runnable > NOTABLE_PART * runnable_s ||
                                  binding->demand.runnable > binding->demand.busy_s)) {
            worst = binding;
            most_s = waited_s;
        }
    }
    return worst;
}

static char *setting_for(const struct binding *binding, double cpus)
{
    const char *variable = binding ? binding_variable(binding) : NULL;
    return variable ? xasprintf("%s=%u", variable, binding_fitting_threads(binding, cpus)) : NULL;
}

static bool detect_throttling(const struct evidence *evidence, const struct cpu_demand *whole,
                              const struct binding *binding, struct causes *causes)
{
    const struct known_cgroup *cgroup = cgroup_most_throttled(&evidence->analysis->cgroups);
    if (!cgroup)
        return false;
    struct throttling throttling = cgroup_throttling(cgroup);
    double waiting = cpu_demand_waiting(binding ? &binding->demand : whole);
    if (waiting < NOTABLE_THROTTLED)
        return false;
    double share =
        fmin((double)throttling.throttled_periods / fmax((double)throttling.periods, 1), 1);
    AUTO_FREE char *setting = setting_for(binding, throttling.cpus);
    struct cause *cause = causes_add(
        causes, "throttled",
        fmin(waiting_share(binding ? &binding->demand : whole),
             throttling.throttled_s / throttling.span_s),
        xasprintf(
            "Its cgroup's CPU quota of %.3g CPU%s throttled it in %.0f%% of periods: runnable "
            "threads wait %.0f%% of the time.",
            throttling.cpus, throttling.cpus == 1 ? "" : "s", PERCENT * share, PERCENT * waiting),
        xasprintf("raise the quota of %s (cpu.max, docker --cpus, limits.cpu)%s%s", cgroup->path,
                  setting ? ", or set " : "", setting ? setting : ""));
    /* A throttled thread also holds up those that wait for it. */
    if (waiting >= NOTABLE_WAITING)
        cause->precedence = PRECEDENCE_ROOT;
    cause_add_fact(cause, "cgroup", TEXT_CELL(cgroup->path));
    cause_add_fact(cause, "host", TEXT_CELL(cgroup->host));
    cause_add_fact(cause, "quota_cpus", NUMBER_CELL(throttling.cpus));
    cause_add_fact(cause, "periods", COUNT_CELL(throttling.periods));
    cause_add_fact(cause, "throttled_periods", COUNT_CELL(throttling.throttled_periods));
    cause_add_fact(cause, "waiting", NUMBER_CELL(waiting));
    return true;
}

static void add_starvation_facts(struct cause *cause, const struct binding *binding,
                                 const char *behind)
{
    cause_add_fact(cause, "behind", TEXT_CELL(behind));
    cause_add_fact(cause, "host", TEXT_CELL(binding->host));
    cause_add_fact(cause, "cpus", TEXT_CELL(binding->cpus));
    cause_add_fact(cause, "allowed", binding->cpus ? COUNT_CELL(binding->cpu_count) : NO_CELL);
    cause_add_fact(cause, "runnable", NUMBER_CELL(cpu_demand_threads(&binding->demand)));
    cause_add_fact(cause, "waiting", NUMBER_CELL(cpu_demand_waiting(&binding->demand)));
    cause_add_fact(cause, "variable", TEXT_CELL(binding_variable(binding)));
}

static char *cure_for_crowd(const struct binding *binding, const char *name)
{
    const struct cpu_demand *demand = &binding->demand;
    double processes = demand->with_processes / demand->runnable;
    bool ranks = text_starts_with(name, "rank") || strstr(name, " ranks [");
    const char *more = ranks ? "give each rank more CPUs (srun -c, mpirun --map-by slot:PE=N)"
                             : "allow it more CPUs";
    if (processes > CROWDED * binding->cpu_count)
        return ranks ? xstrdup("run fewer ranks on a host, or bind each to CPUs of its own")
                     : xasprintf("run at most %u at once, or allow more CPUs", binding->cpu_count);
    AUTO_FREE char *setting = setting_for(binding, binding->cpu_count);
    if (setting)
        return xasprintf("set %s, or %s", setting, more);
    unsigned threads = binding_fitting_threads(binding, binding->cpu_count);
    return xasprintf("use at most %u busy thread%s, or %s", threads, threads == 1 ? "" : "s", more);
}

static void add_crowding(const struct binding *binding, struct causes *causes)
{
    const struct cpu_demand *demand = &binding->demand;
    double threads = cpu_demand_threads(demand), waiting = PERCENT * cpu_demand_waiting(demand);
    double spinning = demand->spinning / demand->runnable;
    bool wasteful = spinning >= NOTABLE_SPINNING, too_many = threads > CROWDED * binding->cpu_count;
    double stake = waiting_share(demand) * (wasteful ? 1 : demand->contended_s / demand->busy_s);
    if (stake < NOTABLE_STAKE)
        return;
    AUTO_FREE char *name = binding_name(binding);
    char *text, *next;
    if (!binding->cpus) {
        text = xasprintf("The threads of %s queue behind each other for a CPU %.0f%% of the time.",
                         name, waiting);
        next = xstrdup("use fewer threads, or allow more CPUs");
    } else if (too_many) {
        text =
            xasprintf("%.*f threads of %s are runnable on %u CPU%s, and each waits for one %.0f%% "
                      "of the time.",
                      fabs(threads - round(threads)) > 0.25, threads, name, binding->cpu_count,
                      binding->cpu_count == 1 ? "" : "s", waiting);
        next = cure_for_crowd(binding, name);
    } else {
        text = xasprintf("The threads of %s share CPUs and wait for one %.0f%% of the time, though "
                         "%u %s allowed.",
                         name, waiting, binding->cpu_count, binding->cpu_count == 1 ? "is" : "are");
        next = xstrdup("check how they are pinned (taskset -acp PID), and what else runs there");
    }
    if (wasteful)
        text_append(&text, " ", "Those that spin keep the CPU from those that they wait for.");
    /* Threads that are pinned together while CPUs idle do lose that time. */
    bool lost = wasteful || (binding->cpus && !too_many);
    struct cause *cause =
        causes_add(causes, "cpu-starved", lost ? stake : WITHOUT_WASTE * stake, text, next);
    if (!lost)
        cause->precedence = PRECEDENCE_HARMLESS;
    if (wasteful) {
        cause->precedence = PRECEDENCE_ROOT;
        cause->explains = SYMPTOM_BARRIER | SYMPTOM_IMBALANCE | SYMPTOM_RANKS_WAIT;
    }
    add_starvation_facts(cause, binding, "itself");
    cause_add_fact(cause, "spinning", NUMBER_CELL(spinning));
}

static void add_rivalry(const struct evidence *evidence, const struct binding *binding,
                        struct causes *causes)
{
    const struct cpu_demand *demand = &binding->demand;
    double share = waiting_share(demand) * holdup_scale(evidence);
    if (share < NOTABLE_FOR_OTHERS)
        return;
    AUTO_FREE char *name = binding_name(binding);
    struct cause *cause =
        causes_add(causes, "cpu-starved", WITHOUT_WASTE * share,
                   xasprintf("Runnable threads of %s wait for a CPU %.0f%% of the time, behind %s.",
                             name, PERCENT * cpu_demand_waiting(demand),
                             binding->cpus ? "other programs" : "other programs or a quota"),
                   xstrdup("see what else runs there: stackshot --all, or top"));
    add_starvation_facts(cause, binding, "others");
}

static void detect(const struct evidence *evidence, struct causes *causes)
{
    if (!evidence->data->resources)
        return;
    const struct bindings *bindings = &evidence->data->resources->bindings;
    struct cpu_demand whole = bindings_demand(bindings);
    const struct binding *binding = most_starved(bindings, whole.runnable);
    if (detect_throttling(evidence, &whole, binding, causes) || !binding ||
        evidence->analysis->sampling.shots < FEWEST_SHOTS)
        return;
    const struct cpu_demand *demand = &binding->demand;
    double waiting = cpu_demand_waiting(demand), crowded = demand->crowded / demand->runnable;
    if (waiting >= NOTABLE_WAITING && crowded >= NOTABLE_WAITING && crowded > 0.6 * waiting)
        add_crowding(binding, causes);
    else
        add_rivalry(evidence, binding, causes);
}

const struct detector cpus_detector = {
    .needs = VIEW_LIST(&resources_view),
    .detect = detect,
};
