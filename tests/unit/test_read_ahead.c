/* A recording that is read ahead gives the events that it gives when it is read as usual. */
#include "aggregate/recording/read_ahead.h"
#include "base/memory.h"
#include "base/vector.h"
#include "tests/unit/support/recorded.h"
#include "tests/unit/support/transcript.h"
#include "tests/unit/support/unit.h"

#include <sys/mman.h>
#include <unistd.h>

#define FILES 60

struct file {
    struct recorded bytes;
    int fd;
    char *path;
};

static void store(struct file *file)
{
    file->fd = memfd_create("recording", 0);
    assert_int_equal(write(file->fd, file->bytes.items, file->bytes.count), file->bytes.count);
    file->path = xasprintf("/proc/self/fd/%d", file->fd);
}

static void discard(struct file *file)
{
    close(file->fd);
    free(file->path);
    VECTOR_DEINIT(&file->bytes);
}

static struct error *read_alone(struct file *file, struct sink *sink, bool *done)
{
    store(file);
    const char *paths[] = {file->path};
    struct read_ahead *ahead = read_ahead_create(paths, 1);
    struct error *error = read_ahead_next(ahead, sink, done);
    read_ahead_destroy(ahead);
    discard(file);
    return error;
}

TEST(events_are_the_same_or_the_file_is_left_to_the_caller)
{
    struct file files[FILES] = {0};
    const char *paths[FILES];
    for (size_t i = 0; i < FILES; i++) {
        for (size_t run = 0; run <= i % 2; run++) {
            struct run_plan plan = run_plan_draw(2 * i + run);
            plan.churn /= 2;
            recorded_add_run(&files[i].bytes, &plan);
        }
        store(&files[i]);
        paths[i] = files[i].path;
    }
    struct read_ahead *ahead = read_ahead_create(paths, FILES);
    unsigned left = 0, ends = 0;
    for (size_t i = 0; i < FILES; i++) {
        AUTO_TRANSCRIPT(usual);
        AUTO_TRANSCRIPT(got);
        bool done;
        assert_ok(read_ahead_next(ahead, &got.sink, &done));
        assert_int_equal(got.counts[EVENT_RUN_BEGIN], done ? 1 + i % 2 : 0);
        left += !done;
        if (!done)
            continue;
        assert_ok(recorded_read(&files[i].bytes, files[i].bytes.count, &usual.sink));
        assert_string_equal(got.text, usual.text);
        assert_int_equal(got.repeated, usual.repeated);
        ends += got.counts[EVENT_PROCESS_END];
    }
    read_ahead_destroy(ahead);
    for (size_t i = 0; i < FILES; i++)
        discard(&files[i]);
    assert_in_range(left, 1, FILES - 20);
    assert_true(ends > 0);
}

static void assert_left_to_the_caller(struct file *file)
{
    AUTO_TRANSCRIPT(got);
    bool done;
    assert_ok(read_alone(file, &got.sink, &done));
    assert_false(done);
    assert_int_equal(got.counts[EVENT_RUN_BEGIN], 0);
}

TEST(an_invalid_file_sends_nothing)
{
    struct file file = {0};
    recorded_add_run(&file.bytes, &(struct run_plan){.processes = 1, .threads = 2, .shots = 3});
    recorded_add_member(&file.bytes, "{}\n", 3);
    assert_left_to_the_caller(&file);
}

TEST(a_small_file_of_very_many_samples_is_not_kept)
{
    struct file file = {0};
    recorded_add_run(&file.bytes,
                     &(struct run_plan){.processes = 1, .threads = 2500, .shots = 2000});
    assert_true(file.bytes.count < 1 << 20);
    assert_left_to_the_caller(&file);
}

struct failing {
    struct sink sink;
    unsigned counts[EVENT_RUN_END + 1];
};

static struct error *refuse_shots(struct sink *sink, const struct event *event)
{
    CONTAINER_OF(sink, struct failing, sink)->counts[event->type]++;
    return event->type == EVENT_SHOT ? error_create(ERROR_FAILED, "no room") : NULL;
}

TEST(an_error_from_the_sink_ends_the_run_and_the_file)
{
    struct file file = {0};
    for (uint64_t seed = 0; seed < 2; seed++)
        recorded_add_run(&file.bytes,
                         &(struct run_plan){seed, .processes = 1, .threads = 2, .shots = 3});
    struct failing failing = {.sink.accept = refuse_shots};
    bool done;
    assert_error(read_alone(&file, &failing.sink, &done), ERROR_FAILED, "no room");
    const unsigned expected[EVENT_RUN_END + 1] = {
        [EVENT_RUN_BEGIN] = 1, [EVENT_SHOT] = 1, [EVENT_RUN_END] = 1};
    assert_memory_equal(failing.counts, expected, sizeof expected);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(events_are_the_same_or_the_file_is_left_to_the_caller),
        cmocka_unit_test(an_invalid_file_sends_nothing),
        cmocka_unit_test(a_small_file_of_very_many_samples_is_not_kept),
        cmocka_unit_test(an_error_from_the_sink_ends_the_run_and_the_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
