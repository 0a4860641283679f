#include "sampler/pipeline/unwinder_thread.h"

#include "base/clock.h"
#include "sampler/pipeline/debug_log.h"

#include <sys/prctl.h>

/* Waking costs more than a walk, so work is done in batches; but mappings must not age much. */
#define BATCH_INTERVAL (100 * MILLISECOND)
#define FLUSH_INTERVAL (250 * MILLISECOND)
#define USAGE_INTERVAL SECOND
#define LONGEST_USAGE_INTERVAL (60 * SECOND)
/* It waits this many times as long as it took before it is done again. */
#define USAGE_COST_RATIO 2000

#define FIRST_SHOT_LEAD (500 * MICROSECOND) /* for the workers to start and fall asleep */
#define FIRST_SHOT_TRIES 12
#define PERF_WARM_UP (5 * MILLISECOND)

static void request_processes(struct unwinder_thread *self, const pid_list *pids)
{
    VECTOR_FOR_EACH (pid, pids)
        VECTOR_PUSH(&self->capture.requests,
                    (struct request){REQUEST_ADD_PROCESS,
                                     .added = {*pid, *pid == self->options->launched}});
}

/* The capture process finds only descendants. */
static void search_host(struct unwinder_thread *self)
{
    pid_list found = {0};
    if (self->host)
        host_search_find_new(self->host, &found);
    request_processes(self, &found);
    VECTOR_DEINIT(&found);
}

static void post_shot(struct unwinder_thread *self, struct shot shot)
{
    shot.time_ns -= self->origin_ns;
    queue_post(self->queue, &(struct message){MESSAGE_SHOT, .shot = shot});
}

struct batch {
    size_t shots;
    bool improvable; /* another shot would give better samples */
};

/* Sends the requests, and takes the records of the reply. A first shot is kept back. */
static struct batch exchange(struct unwinder_thread *self, struct request last)
{
    const record_list *records = &self->capture.records;
    struct batch batch = {0};
    capture_client_exchange(&self->capture, last);
    if (self->capture.status.warning[0] && !self->warned)
        queue_warn(self->queue, xstrdup(self->capture.status.warning));
    self->warned |= self->capture.status.warning[0] != '\0';

    size_t shots_left = 0;
    for (const struct record *record = NULL; (record = records_next(records, record));)
        batch.shots = shots_left += record->type == RECORD_SHOT;
    tracker_begin_batch(self->tracker);
    for (const struct record *record = NULL; (record = records_next(records, record));) {
        batch.improvable |= tracker_take_record(self->tracker, record);
        if (record->type != RECORD_SHOT)
            continue;
        const struct shot_record *shot = record_data(record);
        debug_log_shot(self->options->log, shot);
        if (!--shots_left)
            tracker_end_batch(self->tracker);
        if (self->has_shot)
            post_shot(self, shot->shot);
        else
            self->first_shot = shot->shot;
    }
    return batch;
}

static void survey(struct unwinder_thread *self)
{
    do {
        exchange(self, (struct request){.type = REQUEST_SURVEY});
        queue_flush(self->queue);
    } while (self->capture.status.surveying);
}

static void request_shots(struct unwinder_thread *self, struct shots_request shots)
{
    VECTOR_PUSH(&self->capture.requests, (struct request){REQUEST_SHOTS, .shots = shots});
}

/* Returns whether another would give better samples. */
static bool take_one_shot(struct unwinder_thread *self, int64_t lead_ns)
{
    bool improvable = false;
    request_shots(self, (struct shots_request){lead_ns, 1, FOR_EVER});
    do
        improvable |=
            exchange(self, (struct request){REQUEST_WAIT, .wait.until_ns = FOR_EVER}).improvable;
    while (!self->capture.status.idle);
    return improvable;
}

static bool may_go_on(const struct unwinder_thread *self)
{
    return !self->capture.status.targets_ended && !self->capture.failure && !self->requested_end;
}

/* It is taken again while that makes stacks more whole: it may be the only one. */
static void take_first_shot(struct unwinder_thread *self)
{
    bool again = true;
    for (int tries = 0; again && tries < FIRST_SHOT_TRIES; tries++) {
        bool warming = tries && self->options->stop == STOP_NONE;
        tracker_restart_usage(self->tracker);
        again = take_one_shot(self, warming ? PERF_WARM_UP : FIRST_SHOT_LEAD) && may_go_on(self);
    }
    int64_t now = clock_now();
    self->origin_ns = self->first_shot.time_ns ? self->first_shot.time_ns : now;
    int64_t start_unix_ns = clock_read(CLOCK_REALTIME) - (now - self->origin_ns);
    queue_post(self->queue, &(struct message){MESSAGE_BEGIN, .start_unix_ns = start_unix_ns});
    if (self->first_shot.time_ns)
        post_shot(self, self->first_shot);
    self->has_shot = true;
    tracker_report_resources(self->tracker, self->origin_ns, false);
}

/* Returns when it is due again. */
static int64_t report_usage(struct unwinder_thread *self)
{
    int64_t began = clock_now();
    tracker_report_usage(self->tracker, false);
    int64_t interval = (clock_now() - began) * USAGE_COST_RATIO;
    interval = interval < LONGEST_USAGE_INTERVAL ? interval : LONGEST_USAGE_INTERVAL;
    return began + (interval > USAGE_INTERVAL ? interval : USAGE_INTERVAL);
}

/* Of the whole main process, naming and analysis included, since `*last_ns`. */
static int64_t take_cpu_time(int64_t *last_ns)
{
    int64_t before = *last_ns;
    *last_ns = clock_read(CLOCK_PROCESS_CPUTIME_ID);
    return *last_ns - before;
}

static void take_other_shots(struct unwinder_thread *self)
{
    const struct sampler_options *options = self->options;
    request_shots(self, (struct shots_request){0, options->shots ? options->shots - 1 : UINT64_MAX,
                                               options->duration_ns
                                                   ? self->origin_ns + options->duration_ns
                                                   : FOR_EVER});
    int64_t flush_ns = 0, usage_ns = clock_now() + USAGE_INTERVAL;
    int64_t cpu_ns = clock_read(CLOCK_PROCESS_CPUTIME_ID);
    /* The first reply comes at once, so that the first shot need not wait to be passed on. */
    for (struct request wait = {.type = REQUEST_WAIT};;) {
        struct batch batch = exchange(self, wait);
        if (self->capture.status.idle)
            return;
        if (batch.shots)
            tracker_report_resources(self->tracker, self->origin_ns, false);
        search_host(self);
        int64_t now = clock_now();
        if (now >= usage_ns)
            usage_ns = report_usage(self);
        if (now >= flush_ns || batch.shots > 100) {
            queue_flush(self->queue);
            flush_ns = now + FLUSH_INTERVAL;
        }
        wait.wait.until_ns = clock_now() + BATCH_INTERVAL;
        wait.wait.cpu_ns = batch.shots ? take_cpu_time(&cpu_ns) / (int64_t)batch.shots : 0;
    }
}

static enum end_reason take_shots(struct unwinder_thread *self)
{
    survey(self);
    take_first_shot(self);
    if (may_go_on(self) && self->options->shots != 1)
        take_other_shots(self);
    if (self->requested_end)
        return self->requested_end - 1;
    if (self->capture.failure)
        return END_INTERRUPTED;
    return self->capture.status.targets_ended ? END_TARGET_EXITED : END_DONE;
}

void *unwinder_thread_main(void *argument)
{
    struct unwinder_thread *self = argument;
    prctl(PR_SET_NAME, "unwinder");
    request_processes(self, &self->roots);

    struct run_end end = {.reason = take_shots(self)};
    end.duration_ns = clock_now() - self->origin_ns;
    tracker_report_usage(self->tracker, true);
    tracker_report_resources(self->tracker, self->origin_ns, true);
    char *refusals = self->host ? host_search_refusals(self->host) : NULL;
    if (refusals)
        queue_warn(self->queue, refusals);
    queue_post(self->queue, &(struct message){MESSAGE_END, .end = end});
    tracker_end_all(self->tracker);
    queue_post(self->queue, &(struct message){.type = MESSAGE_LAST});
    queue_flush(self->queue);

    capture_client_end_run(&self->capture);
    return NULL;
}
