/* A machine of 1,920 CPUs, all of which the target may use. */
#include "base/clock.h"
#include "sampler/schedule/placement.h"
#include "tests/unit/support/seeded.h"
#include "tests/unit/support/unit.h"

enum {
    CPUS = 1920,
    THREADS = 32
};

struct machine {
    struct worker_placement placement;
    struct thread_table table;
    struct sampled_process process;
    struct sampled_thread threads[THREADS];
};

static int set_up(void **state)
{
    struct machine *machine = *state = NEW(struct machine);
    machine->placement = (struct worker_placement){.prompt = true,
                                                   .cpu_count = CPUS,
                                                   .cpu_limit = CPUS,
                                                   .remaining = xcalloc(CPUS, sizeof(unsigned)),
                                                   .contested = xcalloc(CPUS, sizeof(unsigned))};
    for (int cpu = 0; cpu < CPUS; cpu++)
        cpu_mask_add(&machine->placement.allowed, cpu);
    machine->process.cpus = machine->placement.allowed;
    VECTOR_PUSH(&machine->table.processes, &machine->process);
    for (int i = 0; i < THREADS; i++) {
        machine->threads[i].read = (struct read_state){.cpu = CPUS - 1 - i, .blocked = true};
        VECTOR_PUSH(&machine->process.active, &machine->threads[i]);
    }
    return 0;
}

static int tear_down(void **state)
{
    struct machine *machine = *state;
    placement_deinit(&machine->placement);
    VECTOR_DEINIT(&machine->table.processes);
    VECTOR_DEINIT(&machine->process.active);
    free(machine);
    return 0;
}

/* The first `busy` threads run all the time, and the rest wake briefly on any CPU. */
static struct cpu_mask cpus_after_shots(struct machine *machine, int busy)
{
    struct seeded random = {1};
    struct worker_cpus chosen = {0};
    for (int shot = 0; shot < 300; shot++) {
        for (int i = 0; i < THREADS; i++) {
            struct read_state *read = &machine->threads[i].read;
            read->blocked = i >= busy;
            read->schedstat.cpu_ns += i < busy ? 20 * MILLISECOND : 50 * MICROSECOND;
            if (i >= busy && seeded_chance(&random, 0.1))
                read->cpu = (int)seeded_below(&random, CPUS);
        }
        placement_note_shot(&machine->placement, &(struct shot_record){0});
        chosen = placement_choose(&machine->placement, &machine->table, strategy_for(STOP_RUNNING));
    }
    return chosen.cpus;
}

TEST(beside_busy_threads_those_that_hardly_run_get_no_worker)
{
    struct cpu_mask cpus = cpus_after_shots(*state, 2);
    assert_int_equal(cpu_mask_count(&cpus), 2);
    assert_true(cpu_mask_has(&cpus, CPUS - 1) && cpu_mask_has(&cpus, CPUS - 2));
}

TEST(no_worker_waits_behind_a_realtime_thread)
{
    struct machine *machine = *state;
    machine->threads[0].read.ran_realtime = true;
    for (int busy = 2; busy > 0; busy--) {
        struct cpu_mask cpus = cpus_after_shots(machine, busy);
        assert_int_equal(cpu_mask_count(&cpus), 1);
        assert_false(cpu_mask_has(&cpus, CPUS - 1));
    }
}

TEST(workers_follow_threads_that_migrate)
{
    struct machine *machine = *state;
    struct cpu_mask cpus = cpus_after_shots(machine, 0);
    assert_true(cpu_mask_count(&cpus) <= THREADS * 3 / 2);
    for (int i = 0; i < THREADS; i++)
        assert_true(cpu_mask_has(&cpus, machine->threads[i].read.cpu));
}

TEST(every_cpu_is_taken_where_that_spares_reading_thousands_of_threads)
{
    struct machine *machine = *state;
    machine->process.dormant.count = 40000;
    struct cpu_mask cpus = cpus_after_shots(machine, 2);
    assert_int_equal(cpu_mask_count(&cpus), CPUS);
}

#define ON_MACHINE(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_MACHINE(beside_busy_threads_those_that_hardly_run_get_no_worker),
        ON_MACHINE(no_worker_waits_behind_a_realtime_thread),
        ON_MACHINE(workers_follow_threads_that_migrate),
        ON_MACHINE(every_cpu_is_taken_where_that_spares_reading_thousands_of_threads),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
