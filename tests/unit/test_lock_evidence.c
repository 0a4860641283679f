/* Locks that only several shots show: by the use of a futex, in one row, and with stuck threads. */
#include "aggregate/rules/words.h"
#include "tests/unit/support/scene.h"
#include "tests/unit/support/seeded.h"
#include "tests/unit/support/unit.h"

#include <linux/futex.h>
#include <string.h>

#define WORD 0x1000
#define STRIPPED "libc.so.6|syscall < ?? < main"
#define PARKED "libc.so.6|syscall < Parker::park < Gate::lock < post@10 < main"
#define SHOTS 60

static const struct lock_home heap = {.kind = HOME_HEAP};

static struct sample waits(struct scene *scene, const char *frames, uint64_t address,
                           uint32_t value, uint64_t turns)
{
    return (struct sample){
        .state = STATE_SLEEPING,
        .flags = SAMPLE_IN_KERNEL,
        .stack = scene_stack(scene, frames),
        .syscall = "futex",
        .arguments = {address, FUTEX_WAIT_PRIVATE, value},
        .timeout_ns = TIMEOUT_NONE,
        .lock = {&heap, address, .turns = turns},
    };
}

static struct sample wakes(struct scene *scene)
{
    struct sample sample = waits(scene, STRIPPED, WORD, 1, 0);
    sample.state = STATE_RUNNING;
    sample.arguments[1] = FUTEX_WAKE_PRIVATE;
    return sample;
}

static struct sample works(struct scene *scene)
{
    return (struct sample){.stack = scene_stack(scene, "audit < main"), .timeout_ns = TIMEOUT_NONE};
}

static double number_at(struct scene *scene, const char *path)
{
    return json_number_value(json_at(scene_json(scene), path));
}

static size_t count_at(struct scene *scene, const char *path)
{
    return json_array_size(json_at(scene_json(scene), path));
}

/* Three threads use one word. In each shot one works, if `one_works`, and a fourth may wake it. */
static double threads_on_lock(bool one_works, bool value_varies, bool outsider_wakes)
{
    struct scene *scene = scene_create((struct report_options){0});
    for (uint32_t shot = 0; shot < SHOTS; shot++) {
        struct sample samples[4];
        for (uint32_t i = 0; i < 3; i++)
            samples[i] = one_works && shot % 3 == i
                             ? works(scene)
                             : waits(scene, STRIPPED, WORD, value_varies ? 2 + shot : 2, 1 + shot);
        samples[3] = outsider_wakes ? wakes(scene) : works(scene);
        scene_shot(scene, samples, ARRAY_LENGTH(samples));
    }
    double threads = number_at(scene, "categories.lock.threads");
    assert_int_equal(count_at(scene, "unclassified"), 1);
    scene_destroy(scene);
    return threads;
}

TEST(a_word_at_which_threads_take_turns_is_a_lock)
{
    assert_true(threads_on_lock(true, false, false) > 1.8);
    assert_true(threads_on_lock(false, false, false) == 0);
    assert_true(threads_on_lock(true, true, false) == 0);
    assert_true(threads_on_lock(true, false, true) == 0);
}

TEST(the_rule_offered_for_an_unclassified_wait_makes_it_a_lock)
{
    static const char frames[] = "libc.so.6|syscall < Odd<a, \"b\">::go < main";
    struct scene *scene = scene_create((struct report_options){.fraction = "lock"});
    SCENE_SHOT(scene, waits(scene, frames, WORD, 2, 1), works(scene));
    assert_contains(scene_text(scene), "0.0% [0.0, ");
    assert_contains(scene_text(scene), "1.0 more threads are in unclassified waits");
    const char *rule = scene_text_at(scene, "unclassified.0.rule");
    struct scene *ruled =
        scene_create((struct report_options){.rules = rule, .rules_source = "mine"});
    SCENE_SHOT(ruled, waits(ruled, frames, WORD, 2, 1), works(ruled));
    assert_true(number_at(ruled, "categories.lock.fraction") == 0.5);
    scene_destroy(ruled);
    scene_destroy(scene);
}

TEST(waiters_on_words_of_their_own_are_one_row)
{
    struct scene *scene = scene_create((struct report_options){0});
    struct sample spins = {.stack = scene_stack(scene, "~Gate::lock < post@10 < main")};
    SCENE_SHOT(scene, waits(scene, PARKED, WORD, 1, 1), waits(scene, PARKED, 2 * WORD, 1, 1),
               spins);
    assert_int_equal(count_at(scene, "locks"), 1);
    assert_string_equal(scene_text_at(scene, "locks.0.name"), "Gate");
    assert_true(json_is_null(json_at(scene_json(scene), "locks.0.address")));
    assert_true(number_at(scene, "locks.0.peak_waiters") == 3);
    scene_destroy(scene);
}

TEST(two_locks_of_one_class_are_two_rows)
{
    struct scene *scene = scene_create((struct report_options){0});
    struct sample first = waits(scene, PARKED, WORD, 1, 1),
                  second = waits(scene, PARKED, 2 * WORD, 1, 1);
    SCENE_SHOT(scene, first, first, first, second, second);
    assert_int_equal(count_at(scene, "locks"), 2);
    assert_string_equal(scene_text_at(scene, "locks.1.address"), "0x2000");
    scene_destroy(scene);
}

/* One thread waits from shot `first` to shot `last` of 100, and runs once at shot `ran`. */
static size_t count_stuck(uint32_t first, uint32_t ran, uint32_t last)
{
    struct scene *scene = scene_create((struct report_options){0});
    for (uint32_t shot = 0; shot < 100; shot++)
        SCENE_SHOT(scene, works(scene),
                   shot < first || shot > last ? works(scene)
                                               : waits(scene, PARKED, WORD, 1, 1 + (shot >= ran)));
    size_t count = count_at(scene, "stuck");
    assert_int_equal(strstr(scene_text(scene), "1 thread is stuck on a lock") != NULL, count);
    assert_false(report_has_alarm(scene->report));
    scene_destroy(scene);
    return count;
}

TEST(a_thread_is_stuck_if_it_stays_to_the_end_without_running)
{
    assert_int_equal(count_stuck(0, 0, 99), 1);
    assert_int_equal(count_stuck(40, 0, 99), 1);
    assert_int_equal(count_stuck(90, 0, 99), 0);
    assert_int_equal(count_stuck(0, 90, 99), 0);
    assert_int_equal(count_stuck(0, 0, 98), 0);
}

TEST(any_text_splits_into_words)
{
    static const char alphabet[] = "aZ_:. @<>()[]{}~-*0\xc3";
    struct seeded seed = {15};
    for (int round = 0; round < 20000; round++) {
        size_t length = seeded_below(&seed, 200);
        AUTO_FREE char *name = xcalloc(length + 1, 1);
        for (size_t i = 0; i < length; i++)
            name[i] = alphabet[seeded_below(&seed, sizeof alphabet - 1)];
        struct name_words words;
        name_words_split(name, &words);
        assert_true(words.scope_length <= length);
        for (size_t i = 0; i < words.function.count; i++)
            assert_int_equal(strspn(words.function.items[i], "az"),
                             strlen(words.function.items[i]));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_word_at_which_threads_take_turns_is_a_lock),
        cmocka_unit_test(the_rule_offered_for_an_unclassified_wait_makes_it_a_lock),
        cmocka_unit_test(waiters_on_words_of_their_own_are_one_row),
        cmocka_unit_test(two_locks_of_one_class_are_two_rows),
        cmocka_unit_test(a_thread_is_stuck_if_it_stays_to_the_end_without_running),
        cmocka_unit_test(any_text_splits_into_words),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
