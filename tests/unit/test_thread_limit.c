#include "base/limits.h"
#include "sampler/pipeline/symbolize.h"
#include "tests/unit/support/unit.h"

struct event_counter {
    struct sink sink;
    size_t shots, ends;
};

static struct error *count(struct sink *sink, const struct event *event)
{
    struct event_counter *counter = CONTAINER_OF(sink, struct event_counter, sink);
    counter->shots += event->type == EVENT_SHOT;
    counter->ends += event->type == EVENT_RUN_END;
    return NULL;
}

/* Few machines allow so many real threads. */
TEST(a_thread_past_the_limit_ends_the_run_and_spares_its_earlier_shots)
{
    struct event_counter counter = {.sink.accept = count};
    struct run run = {0};
    struct live_process process = {.process = &(struct process){0}};
    AUTO_FREE struct live_thread *threads = xcalloc(LIMIT_THREADS + 1, sizeof *threads);
    struct symbolizer *symbolizer = symbolizer_create(&(struct symbolizer_options){0});
    struct symbolize_stage *stage = symbolize_create(&run, symbolizer, &counter.sink);
    assert_ok(symbolize_take(stage, &(struct message){.type = MESSAGE_BEGIN}));
    for (size_t i = 0; i <= LIMIT_THREADS; i++) {
        if (i == LIMIT_THREADS)
            assert_ok(symbolize_take(stage, &(struct message){.type = MESSAGE_SHOT}));
        threads[i].owner = &process;
        assert_ok(symbolize_take(stage, &(struct message){MESSAGE_SAMPLE, .thread = &threads[i]}));
    }
    assert_error(symbolize_take(stage, &(struct message){.type = MESSAGE_SHOT}), ERROR_FAILED,
                 "100001 threads, and the limit is 100000");
    assert_ok(symbolize_take(stage, &(struct message){.type = MESSAGE_SHOT}));
    assert_ok(symbolize_take(stage, &(struct message){.type = MESSAGE_END}));
    assert_int_equal(counter.shots, 1);
    assert_int_equal(counter.ends, 1);
    symbolize_destroy(stage);
    symbolizer_destroy(symbolizer);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_thread_past_the_limit_ends_the_run_and_spares_its_earlier_shots),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
