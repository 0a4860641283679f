#include "tests/unit/support/made_job.h"

#include "tests/unit/support/unit.h"

void made_job_init(struct made_job *job, struct report_options options, const char *frames)
{
    *job = (struct made_job){scene_create(options), {3}, .host = "n1"};
    job->process = (struct process){
        .pid = 100, .name = "app", .ranks = JOB_RANKS, .launch = 1, .flags = PROCESS_MPI};
    for (int i = 0; i < JOB_RANKS; i++)
        job->ranks[i] =
            (struct made_rank){frames, .sample.timeout_ns = TIMEOUT_NONE, .sample.callers = 1,
                               .resources.flags = RESOURCES_MEMORY};
    scene_end_run(job->scene);
}

static struct sample draw_sample(struct made_job *job, const struct thread *thread, int shot)
{
    const struct made_rank *rank = &job->ranks[thread->slot];
    struct sample sample = rank->sample;
    sample.thread = thread;
    sample.callers += rank->shots_a_call ? shot / rank->shots_a_call : 0;
    sample.stack =
        scene_stack(job->scene, seeded_chance(&job->random, rank->other_share) ? rank->other_frames
                                                                               : rank->frames);
    if (!seeded_chance(&job->random, job->contended))
        return sample;
    return seeded_chance(&job->random, 0.5)
               ? (struct sample){thread, .flags = SAMPLE_MODE_UNKNOWN}
               : (struct sample){thread, .state = STATE_STOPPED,
                                 .stack = scene_stack(job->scene, "poll_once < ...")};
}

static void send_counts(struct made_job *job, const struct thread *thread, int64_t time_ns,
                        bool last)
{
    struct made_rank *rank = &job->ranks[thread->slot];
    struct resources reading = rank->resources;
    reading.process = thread->process;
    reading.time_ns = time_ns;
    scene_send(job->scene, (struct event){EVENT_RESOURCES, .resources = &reading});
    if (!last)
        return;
    struct usage usage = {thread->process, thread, time_ns, .voluntary_switches = rank->wakes};
    scene_send(job->scene, (struct event){EVENT_USAGE, .usage = &usage});
    if (rank->ends) {
        scene_send(job->scene, (struct event){EVENT_THREAD_END, .thread = thread});
        scene_send(job->scene, (struct event){EVENT_PROCESS_END, .process = thread->process});
        rank->unsampled = true;
    }
}

void made_job_sample(struct made_job *job, int64_t after_ns, int shots)
{
    struct process processes[JOB_RANKS];
    struct thread threads[JOB_RANKS];
    struct sample samples[JOB_RANKS];
    const struct sample *pointers[JOB_RANKS];
    size_t count = 0;
    for (int i = 0; i < JOB_RANKS; i++) {
        processes[i] = job->process;
        processes[i].slot = processes[i].rank = i;
        processes[i].pid += i;
        if (!job->ranks[i].unsampled)
            threads[count++] = (struct thread){i, &processes[i], processes[i].pid, .name = "app"};
    }
    AUTO_FREE char *id = xasprintf("run %u", job->runs++);
    struct run run = {id, job->host, .rate = 50, .start_unix_ns = JOB_START + after_ns,
                      .priority = PRIORITY_SHORT_SLICE};
    scene_send(job->scene, (struct event){EVENT_RUN_BEGIN, .run = &run});
    for (int number = 0; number < shots; number++) {
        for (size_t i = 0; i < count; i++) {
            samples[i] = draw_sample(job, &threads[i], number);
            pointers[i] = &samples[i];
        }
        struct shot shot = {number * SCENE_PERIOD, SCENE_PERIOD, .count = count,
                            .samples = pointers};
        scene_send(job->scene, (struct event){EVENT_SHOT, .shot = &shot});
        for (size_t i = 0; i < count && (!number || number == shots - 1); i++)
            send_counts(job, &threads[i], shot.time_ns, number == shots - 1);
    }
    struct run_end end = {END_DONE, shots * SCENE_PERIOD};
    scene_send(job->scene, (struct event){EVENT_RUN_END, .end = &end});
}

const char *made_job_text(struct made_job *job, const char *path)
{
    return scene_text_at(job->scene, path);
}

double made_job_number(struct made_job *job, const char *path)
{
    json_t *value = json_at(scene_json(job->scene), path);
    assert_true(json_is_number(value) || json_is_boolean(value));
    return json_is_true(value) + json_number_value(value);
}

size_t made_job_length(struct made_job *job, const char *path)
{
    return json_array_size(json_at(scene_json(job->scene), path));
}
