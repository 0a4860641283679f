/* What is written is read back: whole, cut, concatenated, decompressed, or after a failed write. */
#include "aggregate/recording/recording.h"
#include "base/clock.h"
#include "tests/unit/support/recorded.h"
#include "tests/unit/support/transcript.h"
#include "tests/unit/support/unit.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define ZLIB_CONST
#include <zlib.h>

static const struct run_plan short_plan = {.seed = 5,
                                           .processes = 1,
                                           .threads = 2,
                                           .shots = 6,
                                           .period_ns = SECOND,
                                           .stacks = 1,
                                           .churn = 0.5};

static void assert_round_trip(const struct run_plan *plans, size_t count)
{
    AUTO_TRANSCRIPT(sent);
    AUTO_TRANSCRIPT(got);
    struct recorded file = {0};
    for (size_t i = 0; i < count; i++) {
        assert_ok(run_generate(&plans[i], &sent.sink));
        recorded_add_run(&file, &plans[i]);
    }
    assert_ok(recorded_read(&file, file.count, &got.sink));
    assert_string_equal(got.text, sent.text);
    assert_true(got.highest_slot <= sent.highest_slot);
    VECTOR_DEINIT(&file);
}

TEST(concatenated_runs_come_back_as_they_were_sent)
{
    for (uint64_t seed = 0; seed < 90; seed += 3) {
        struct run_plan plans[] = {run_plan_draw(seed), run_plan_draw(seed + 1),
                                   run_plan_draw(seed + 2)};
        assert_round_trip(plans, ARRAY_LENGTH(plans));
    }
}

TEST(a_shot_may_span_records_and_members)
{
    assert_round_trip(
        &(struct run_plan){
            .processes = 2, .threads = 4000, .shots = 2, .stacks = 1, .change = 0.5, .churn = 1},
        1);
}

TEST(slots_are_given_out_again_under_churn)
{
    assert_round_trip(
        &(struct run_plan){.processes = 2, .threads = 2, .shots = 1000, .stacks = 2, .churn = 1},
        1);
}

/* Appends the text of the member at `offset`, and returns where the next begins. */
static size_t inflate_member(const struct recorded *file, size_t offset, struct recorded *text)
{
    z_stream stream = {.next_in = (unsigned char *)file->items + offset,
                       .avail_in = file->count - offset};
    assert_int_equal(inflateInit2(&stream, MAX_WBITS + 16), Z_OK);
    stream.avail_out = 2 << 20;
    VECTOR_RESERVE(text, text->count + stream.avail_out);
    stream.next_out = (unsigned char *)text->items + text->count;
    assert_int_equal(inflate(&stream, Z_FINISH), Z_STREAM_END);
    text->count += stream.total_out;
    inflateEnd(&stream);
    return offset + stream.total_in;
}

static size_t text_size(const struct run_plan *plan)
{
    struct recorded file = {0}, text = {0};
    recorded_add_run(&file, plan);
    for (size_t offset = 0; offset < file.count;)
        offset = inflate_member(&file, offset, &text);
    size_t size = text.count;
    VECTOR_DEINIT(&file);
    VECTOR_DEINIT(&text);
    return size;
}

TEST(idle_threads_cost_nothing_a_shot)
{
    struct run_plan plan = {.processes = 1, .threads = 10000, .shots = 1};
    size_t one = text_size(&plan);
    plan.shots = 101;
    assert_in_range((text_size(&plan) - one) / 100, 50, 250);
}

TEST(unchanged_samples_are_marked_as_repeated)
{
    struct recorded file = {0};
    recorded_add_run(&file, &(struct run_plan){.processes = 1, .threads = 5, .shots = 11});
    AUTO_TRANSCRIPT(got);
    assert_ok(recorded_read(&file, file.count, &got.sink));
    assert_in_range(got.repeated, 4 * 10, 5 * 10 - 1);
    VECTOR_DEINIT(&file);
}

TEST(a_snapshot_of_128_ranks_is_small)
{
    struct recorded file = {0};
    recorded_add_run(
        &file, &(struct run_plan){.processes = 128, .threads = 3, .shots = 50, .stacks = 1000});
    print_message("%zu bytes\n", file.count);
    assert_true(file.count < 200000);
    VECTOR_DEINIT(&file);
}

static unsigned count_of(const struct recorded *text, const char *words)
{
    unsigned count = 0;
    const char *end = text->items + text->count;
    for (const char *at = text->items; at && (at = memmem(at, end - at, words, strlen(words)));
         at++)
        count++;
    return count;
}

/* `finished` is the text that a file of `size` bytes must yield. */
static void assert_cut(const struct recorded *file, size_t size, const struct recorded *finished,
                       const struct transcript *whole)
{
    AUTO_TRANSCRIPT(got);
    struct error *error = recorded_read(file, size, &got.sink);
    if (!finished->count) {
        assert_error(error, ERROR_FORMAT, "recording");
        assert_int_equal(got.size, 0);
        return;
    }
    assert_ok(error);
    assert_int_equal(got.counts[EVENT_SHOT], count_of(finished, "\"type\":\"shot\""));
    assert_int_equal(got.counts[EVENT_USAGE], count_of(finished, "\"type\":\"usage\""));
    assert_memory_equal(got.text, whole->text, got.size_before_end);
    assert_non_null(strstr(got.text + got.size_before_end, "x.stackshot is cut short"));
    assert_int_equal(got.counts[EVENT_RUN_END], 1);
    assert_int_equal(got.reason, END_TORN);
}

TEST(a_file_cut_at_any_byte_yields_its_finished_members)
{
    for (struct run_plan plan = short_plan; plan.seed < short_plan.seed + 2; plan.seed++) {
        struct recorded file = {0}, finished = {0}, text = {0};
        AUTO_TRANSCRIPT(whole);
        recorded_add_run(&file, &plan);
        assert_ok(run_generate(&plan, &whole.sink));
        unsigned members = 0;
        for (size_t size = 0; size < file.count; members++) {
            for (size_t end = inflate_member(&file, size, &text); size < end; size++)
                assert_cut(&file, size, &finished, &whole);
            recorded_add_bytes(&finished, text.items, text.count);
            text.count = 0;
        }
        assert_true(members >= 4);
        VECTOR_DEINIT(&file);
        VECTOR_DEINIT(&finished);
        VECTOR_DEINIT(&text);
    }
}

TEST(decompressed_text_reads_whole_or_cut)
{
    struct recorded file = {0}, text = {0};
    recorded_add_run(&file, &short_plan);
    for (size_t offset = 0; offset < file.count;)
        offset = inflate_member(&file, offset, &text);
    AUTO_TRANSCRIPT(whole);
    AUTO_TRANSCRIPT(got);
    assert_ok(run_generate(&short_plan, &whole.sink));
    assert_ok(recorded_read(&text, text.count, &got.sink));
    assert_string_equal(got.text, whole.text);

    for (size_t size = 0; size < text.count - 1; size += 7) {
        /* A record is whole without its newline. */
        const char *newline = memrchr(text.items, '\n', size + 1);
        struct recorded finished = {.items = text.items,
                                    .count = newline ? newline - text.items : 0};
        assert_cut(&text, size, &finished, &whole);
    }
    VECTOR_DEINIT(&file);
    VECTOR_DEINIT(&text);
}

TEST(a_member_with_a_wrong_checksum_yields_nothing)
{
    struct recorded file = {0}, text = {0};
    recorded_add_run(&file, &short_plan);
    size_t second_end = inflate_member(&file, inflate_member(&file, 0, &text), &text);
    file.items[second_end - 8] ^= 1;
    AUTO_TRANSCRIPT(got);
    assert_ok(recorded_read(&file, file.count, &got.sink));
    assert_int_equal(got.counts[EVENT_SHOT], 0);
    assert_non_null(strstr(got.text, "x.stackshot is damaged"));
    VECTOR_DEINIT(&file);
    VECTOR_DEINIT(&text);
}

TEST(torn_runs_beside_whole_ones_are_noted)
{
    struct recorded file = {0}, text = {0};
    recorded_add_run(&file, &short_plan);
    file.count = inflate_member(&file, 0, &text);
    recorded_add_run(&file, &short_plan);
    size_t cut = file.count + 20;
    recorded_add_run(&file, &short_plan);
    AUTO_TRANSCRIPT(got);
    assert_ok(recorded_read(&file, cut, &got.sink));
    assert_int_equal(got.counts[EVENT_RUN_END], 2);
    assert_int_equal(got.counts[EVENT_SHOT], short_plan.shots);
    assert_int_not_equal(got.reason, END_TORN);
    assert_non_null(strstr(got.text, "holds a run that is cut short"));
    assert_non_null(strstr(got.text, "x.stackshot is cut short"));
    VECTOR_DEINIT(&file);
    VECTOR_DEINIT(&text);
}

static struct error *write_to(int fd, const struct run_plan *plan)
{
    struct recording_writer *writer = recording_writer_create(fd, "x.stackshot");
    struct error *error = run_generate(plan, recording_writer_sink(writer));
    recording_writer_destroy(writer);
    return error;
}

TEST(a_failed_write_is_explained)
{
    AUTO_CLOSE int full = open("/dev/full", O_WRONLY);
    assert_error(write_to(full, &short_plan), ERROR_FAILED,
                 "x.stackshot: No space left on device; make room");
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    signal(SIGPIPE, SIG_IGN);
    close(ends[0]);
    assert_error(write_to(ends[1], &short_plan), ERROR_FAILED, "reading it has ended");
    close(ends[1]);
}

TEST(a_failed_write_spares_what_was_written)
{
    /* A file that cannot grow takes the writes that fit, as a disk that fills up does. */
    AUTO_CLOSE int fd = memfd_create("recording", MFD_ALLOW_SEALING);
    assert_int_equal(ftruncate(fd, 4096), 0);
    assert_int_equal(fcntl(fd, F_ADD_SEALS, F_SEAL_GROW), 0);
    struct run_plan plan = short_plan;
    plan.shots = 1000;
    assert_error(write_to(fd, &plan), ERROR_FAILED, "cannot write the recording");
    lseek(fd, 0, SEEK_SET);
    AUTO_TRANSCRIPT(got);
    assert_ok(recording_read(fd, "x.stackshot", &got.sink));
    assert_in_range(got.counts[EVENT_SHOT], 5, 999);
    assert_int_equal(got.reason, END_TORN);
}

TEST(a_pipe_can_be_recognised_and_then_read)
{
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    assert_ok(write_to(ends[1], &short_plan));
    close(ends[1]);
    char start[RECORDING_START];
    ssize_t size = read(ends[0], start, sizeof start);
    assert_true(recording_recognise(start, size));
    AUTO_TRANSCRIPT(got);
    assert_ok(recording_read_after(start, size, ends[0], "-", &got.sink));
    assert_int_equal(got.counts[EVENT_SHOT], short_plan.shots);
    close(ends[0]);
}

TEST(the_header_can_be_read_alone)
{
    /* The pipe stays open, so reading on would block. */
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    assert_ok(write_to(ends[1], &short_plan));
    struct run *run;
    assert_ok(recording_header_read(ends[0], "-", &run));
    assert_string_equal(run->host, "node5");
    assert_true(run->rate == 1);
    recording_header_destroy(run);
    close(ends[0]);
    close(ends[1]);
}

static struct error *fail_at_shots(struct sink *sink, const struct event *event)
{
    CONTAINER_OF(sink, struct transcript, sink)->counts[event->type]++;
    return event->type == EVENT_SHOT ? error_create(ERROR_USAGE, "enough") : NULL;
}

TEST(an_error_from_the_sink_ends_the_run)
{
    struct recorded file = {0};
    recorded_add_run(&file, &short_plan);
    struct transcript got = {.sink.accept = fail_at_shots};
    assert_error(recorded_read(&file, file.count, &got.sink), ERROR_USAGE, "enough");
    assert_int_equal(got.counts[EVENT_SHOT], 1);
    assert_int_equal(got.counts[EVENT_RUN_END], 1);
    VECTOR_DEINIT(&file);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(concatenated_runs_come_back_as_they_were_sent),
        cmocka_unit_test(a_shot_may_span_records_and_members),
        cmocka_unit_test(slots_are_given_out_again_under_churn),
        cmocka_unit_test(idle_threads_cost_nothing_a_shot),
        cmocka_unit_test(unchanged_samples_are_marked_as_repeated),
        cmocka_unit_test(a_snapshot_of_128_ranks_is_small),
        cmocka_unit_test(a_file_cut_at_any_byte_yields_its_finished_members),
        cmocka_unit_test(decompressed_text_reads_whole_or_cut),
        cmocka_unit_test(a_member_with_a_wrong_checksum_yields_nothing),
        cmocka_unit_test(torn_runs_beside_whole_ones_are_noted),
        cmocka_unit_test(a_failed_write_is_explained),
        cmocka_unit_test(a_failed_write_spares_what_was_written),
        cmocka_unit_test(a_pipe_can_be_recognised_and_then_read),
        cmocka_unit_test(the_header_can_be_read_alone),
        cmocka_unit_test(an_error_from_the_sink_ends_the_run),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
