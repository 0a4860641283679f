/* The locks view and the search for deadlocks, on shots that no real program yields on demand. */
#include "tests/unit/support/scene.h"
#include "tests/unit/support/unit.h"

#include <linux/futex.h>

#define FIRST_LOCK 0x1000
#define SECOND_LOCK 0x2000

static const struct lock_home heap = {.kind = HOME_HEAP};

static struct lock_state owned_by(int32_t tid)
{
    return (struct lock_state){LOCK_MUTEX, 2, tid, .owner_pid = 100};
}

static struct sample waiting(struct scene *scene, uint64_t address, int32_t owner, uint64_t turns)
{
    return (struct sample){
        .state = STATE_SLEEPING,
        .flags = SAMPLE_IN_KERNEL,
        .stack = scene_stack(scene, "libc.so.6|pthread_mutex_lock < post@10 < main@20"),
        .syscall = "futex",
        .arguments = {address, FUTEX_WAIT_PRIVATE, 2},
        .timeout_ns = TIMEOUT_NONE,
        .lock = {&heap, address, .turns = turns, .state = owned_by(owner)},
    };
}

static struct sample working(struct scene *scene, const char *frames)
{
    return (struct sample){.stack = scene_stack(scene, frames), .timeout_ns = TIMEOUT_NONE};
}

static void read_lock(struct scene *scene, uint64_t address, struct lock_state state)
{
    struct reading reading = {&scene->process, address, state};
    scene_send(scene, (struct event){EVENT_READING, .reading = &reading});
}

static void shoot_cycle(struct scene *scene, uint64_t turns)
{
    read_lock(scene, FIRST_LOCK, owned_by(101));
    read_lock(scene, SECOND_LOCK, owned_by(100));
    SCENE_SHOT(scene, waiting(scene, FIRST_LOCK, 101, 1), waiting(scene, SECOND_LOCK, 100, turns));
}

/* Destroys the scene. */
static void assert_deadlocks(struct scene *scene, size_t confirmed, size_t possible)
{
    json_t *json = scene_json(scene);
    assert_int_equal(json_array_size(json_at(json, "deadlocks")), confirmed);
    assert_int_equal(json_array_size(json_at(json, "possible_deadlocks")), possible);
    assert_int_equal(report_has_alarm(scene->report), confirmed > 0);
    scene_destroy(scene);
}

static void assert_number(json_t *json, const char *path, double expected)
{
    assert_float_equal(json_number_value(json_at(json, path)), expected, 1e-6);
}

TEST(a_cycle_needs_three_still_shots)
{
    for (int shots = 1; shots <= 4; shots++) {
        struct scene *scene = scene_create((struct report_options){0});
        for (int i = 0; i < shots; i++)
            shoot_cycle(scene, 1);
        assert_deadlocks(scene, shots >= 3, shots < 3);
    }
}

TEST(a_cycle_whose_threads_run_is_none)
{
    struct scene *scene = scene_create((struct report_options){0});
    for (uint64_t turns = 1; turns < 100; turns++) {
        if (turns % 5 == 1)
            SCENE_SHOT(scene, waiting(scene, FIRST_LOCK, 101, 1), working(scene, "audit@30"));
        else
            shoot_cycle(scene, turns);
    }
    assert_deadlocks(scene, 0, 0);
}

TEST(an_owner_that_has_grown_stale_makes_no_cycle)
{
    struct scene *scene = scene_create((struct report_options){0});
    read_lock(scene, FIRST_LOCK, owned_by(102));
    struct sample asleep = waiting(scene, FIRST_LOCK, 101, 1);
    for (int i = 0; i < 20; i++, asleep.repeated = true)
        SCENE_SHOT(scene, asleep, waiting(scene, SECOND_LOCK, 100, 1), working(scene, "audit@30"));
    assert_deadlocks(scene, 0, 0);
}

TEST(a_lock_that_changes_hands_within_a_shot_raises_no_suspicion)
{
    struct scene *scene = scene_create((struct report_options){0});
    read_lock(scene, FIRST_LOCK, owned_by(100));
    SCENE_SHOT(scene, waiting(scene, FIRST_LOCK, 101, 1), working(scene, "audit@30"));
    assert_deadlocks(scene, 0, 0);
}

TEST(a_cycle_that_is_broken_is_withdrawn)
{
    struct scene *scene = scene_create((struct report_options){0});
    for (int i = 0; i < 20; i++)
        shoot_cycle(scene, 1);
    SCENE_SHOT(scene, waiting(scene, FIRST_LOCK, 101, 1), working(scene, "audit@30"));
    assert_deadlocks(scene, 0, 0);
}

TEST(a_deadlock_counts_once_and_outlasts_its_process)
{
    struct scene *scene = scene_create((struct report_options){0});
    for (int i = 0; i < 10; i++) {
        if (i == 5)
            scene_begin_run(scene, "second");
        shoot_cycle(scene, 1);
    }
    for (int i = 0; i < 2; i++)
        scene_send(scene, (struct event){EVENT_THREAD_END, .thread = &scene->threads[i]});
    scene_send(scene, (struct event){EVENT_PROCESS_END, .process = &scene->process});
    assert_deadlocks(scene, 1, 0);
}

TEST(readings_give_the_time_held_and_the_holder)
{
    struct scene *scene = scene_create((struct report_options){0});
    for (int i = 0; i <= 40; i++) {
        if (i)
            read_lock(scene, FIRST_LOCK,
                      i <= 10 ? owned_by(102) : (struct lock_state){.form = LOCK_MUTEX});
        SCENE_SHOT(scene, i <= 10 ? waiting(scene, FIRST_LOCK, 101, 1) : working(scene, "post@11"),
                   working(scene, "report@40"), working(scene, "audit@30"));
    }
    json_t *lock = json_at(scene_json(scene), "locks.0");
    assert_string_equal(json_string_value(json_at(lock, "name")), "heap 0x1000");
    assert_number(lock, "held.fraction", 0.25);
    assert_number(lock, "share.fraction", 11.0 / 123);
    assert_number(lock, "mean_waiters", 11.0 / 41);
    assert_number(lock, "longest_wait_s", 0.2);
    assert_number(lock, "holders.0.site.line", 30);
    assert_number(lock, "holders.0.share.samples", 10);
    assert_number(lock, "holders.1.tid", 101);
    scene_destroy(scene);
}

TEST(short_lived_locks_make_way)
{
    const int shots = 30000;
    struct scene *scene = scene_create((struct report_options){0});
    for (int i = 0; i < shots; i++)
        SCENE_SHOT(scene, waiting(scene, SECOND_LOCK + 64 * (uint64_t)i, 0, 1),
                   waiting(scene, FIRST_LOCK, 0, 1));
    json_t *json = scene_json(scene);
    assert_in_range(json_array_size(json_at(json, "locks")), 2000, 4200);
    assert_number(json, "locks.0.share.samples", shots);
    assert_contains(scene_text(scene), "too many locks");
    scene_destroy(scene);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_cycle_needs_three_still_shots),
        cmocka_unit_test(a_cycle_whose_threads_run_is_none),
        cmocka_unit_test(an_owner_that_has_grown_stale_makes_no_cycle),
        cmocka_unit_test(a_lock_that_changes_hands_within_a_shot_raises_no_suspicion),
        cmocka_unit_test(a_cycle_that_is_broken_is_withdrawn),
        cmocka_unit_test(a_deadlock_counts_once_and_outlasts_its_process),
        cmocka_unit_test(readings_give_the_time_held_and_the_holder),
        cmocka_unit_test(short_lived_locks_make_way),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
