/* GPUs and collectives, in the shapes of stack that public bug reports have. */
#include "tests/unit/support/scene.h"
#include "tests/unit/support/unit.h"

#include <string.h>

#define LIBC "libc.so.6|"
#define THREAD " < " LIBC "start_thread < " LIBC "clone3"
#define DRIVER "libcuda.so.550.54|?? < libcuda.so.550.54|?? < "
#define CUDART(call) DRIVER "libcudart.so.12|?? < libcudart.so.12|" call " < "
#define CLOCK "[vdso]|?? < " LIBC "clock_gettime < "
#define HSA "libhsa-runtime64.so.1|"
#define NCCL "libnccl.so.2|"
#define CONDVAR LIBC "?? < " LIBC "pthread_cond_wait < "
#define STEP "step@7 < main@3"

#define RUNS(call) .state = STATE_RUNNING, .cpu = -1, .syscall = (call), .timeout_ns = TIMEOUT_NONE
#define BLOCKS(call) .state = STATE_SLEEPING, .syscall = (call), .timeout_ns = TIMEOUT_NONE
#define COMPUTES RUNS(NULL)

/* Given a `call`, its site must be `step`, if the stack has that. */
struct example {
    const char *verdict, *call, *frames;
    struct sample sample;
};

// clang-format off
static const struct example examples[] = {
    {"spin/gpu", "cudaStreamSynchronize", CUDART("cudaStreamSynchronize") STEP, {COMPUTES}},
    {"spin/gpu", "cuStreamSynchronize", CLOCK DRIVER "libcuda.so.1|cuStreamSynchronize < " STEP, {COMPUTES}},
    {"spin/gpu", "cudaMemcpyAsync", CUDART("cudaMemcpyAsync") STEP, {COMPUTES}},
    {"spin/gpu-asleep", "cudaEventSynchronize", LIBC "poll < " CUDART("cudaEventSynchronize") STEP, {BLOCKS("poll")}},
    {"spin/gpu", "cudaLaunchKernel", LIBC "sched_yield < " CUDART("cudaLaunchKernel") STEP, {RUNS("sched_yield")}},
    {"user/gpu-launch", "cudaLaunchKernel", CUDART("cudaLaunchKernel") "__device_stub__Z3addPf < " STEP, {COMPUTES}},
    {"user/gpu-copy", "cudaMemcpy", LIBC "__memmove_avx_unaligned < " CUDART("cudaMemcpy") STEP, {COMPUTES}},
    {"user/gpu", "cublasSgemm_v2", DRIVER "libcublas.so.12|cublasSgemm_v2 < " STEP, {COMPUTES}},
    {"syscall/ioctl", "cudaMalloc", LIBC "ioctl < " CUDART("cudaMalloc") STEP, {RUNS("ioctl")}},
    {"lock/rwlock", NULL, LIBC "pthread_rwlock_wrlock < " CUDART("cudaLaunchKernel") STEP, {BLOCKS("futex")}},
    /* cudart in the program, with and without its symbols. */
    {"spin/gpu", "cudaDeviceSynchronize", DRIVER "libcudart_static_0a1b < cudaDeviceSynchronize < " STEP, {COMPUTES}},
    {"spin/gpu", "libcuda.so.550.54", DRIVER "?? < ?? < " LIBC "__libc_start_main", {COMPUTES}},
    {"user", NULL, "cudaSolve < " STEP, {COMPUTES}},
    {"user", NULL, LIBC "clock_gettime < " STEP, {COMPUTES}},
    {"spin/gpu", "hipStreamSynchronize", HSA "rocr::core::InterruptSignal::WaitRelaxed < libamdhip64.so.5|?? < "
     "libamdhip64.so.5|hipStreamSynchronize < Kokkos::Impl::HIPInternal::fence < " STEP, {COMPUTES}},
    {"spin/gpu-asleep", "__tgt_rtl_synchronize", LIBC "ioctl < " HSA "?? < libomptarget.rtl.amdgpu.so|__tgt_rtl_synchronize < " STEP, {BLOCKS("ioctl")}},
    {"lock/mutex", NULL, LIBC "sem_wait < amd::Semaphore::wait < amd::Monitor::lock < hipMalloc < " STEP, {BLOCKS("futex")}},
    {"spin/gpu", "zeEventHostSynchronize", "libze_intel_gpu.so.1|?? < step@7=zeEventHostSynchronize < main", {COMPUTES}},
    {"spin/gpu", "clFinish", "libnvidia-opencl.so.1|?? < step@7=clFinish < main", {COMPUTES}},

    {"idle/driver", NULL, LIBC "poll < libcuda.so.1|??" THREAD, {BLOCKS("poll")}},
    {"idle/driver", NULL, LIBC "poll < " DRIVER "...", {BLOCKS("poll")}},
    {"idle/driver", NULL, LIBC "ioctl < " HSA "hsaKmtWaitOnMultipleEvents_Ext < " HSA "??" THREAD, {BLOCKS("ioctl")}},
    {"user", NULL, "callback < libcuda.so.1|??" THREAD, {COMPUTES}},
    {"idle/nccl", NULL, LIBC "sched_yield < " NCCL "??" THREAD, {RUNS("sched_yield")}},
    {"idle/gloo", NULL, LIBC "epoll_wait < gloo::transport::tcp::Loop::run" THREAD, {BLOCKS("epoll_wait")}},
    {"idle/nccl", NULL, "progressOps < ncclProxyProgress" THREAD, {COMPUTES}},
    {"idle/nccl", NULL, CUDART("cudaEventQuery") "libtorch_cuda.so|c10d::ProcessGroupNCCL::ncclCommWatchdog < libtorch_cuda.so|??" THREAD, {COMPUTES}},

    {"spin/collective", "ncclCommDestroy", CLOCK DRIVER NCCL "?? < " NCCL "pncclCommDestroy < " STEP, {COMPUTES}},
    {"spin/collective-asleep", "ncclAllReduce", CONDVAR NCCL "?? < " NCCL "ncclAllReduce < " STEP, {BLOCKS("futex")}},
    {"user/collective", "ncclAllReduce", NCCL "?? < " NCCL "ncclAllReduce < " STEP, {COMPUTES}},
    {"spin/collective", "c10d::ProcessGroupNCCL::WorkNCCL::wait", CUDART("cudaDeviceSynchronize") "c10d::ProcessGroupNCCL::WorkNCCL::wait < " STEP, {COMPUTES}},
    {"spin/collective-asleep", "gloo::transport::tcp::UnboundBuffer::waitRecv", CONDVAR "gloo::transport::tcp::UnboundBuffer::waitRecv < " STEP, {BLOCKS("futex")}},
    {"idle/condvar", NULL, CONDVAR "c10d::ProcessGroupGloo::runLoop" THREAD, {BLOCKS("futex")}},
    {"spin/collective", "tMPI_Sendrecv", "tMPI_Event_wait < tMPI_Sendrecv < " STEP, {COMPUTES}},
    {"spin/mpi", "MPI (call unknown)", "libuct.so.0|?? < libucp.so.0|ucp_worker_progress < ...", {COMPUTES}},
    {"spin/mpi", "MPI (call unknown)", "libfast.so|?? < libopen-pal.so.40|opal_progress < ...", {COMPUTES}},
    {"user", NULL, "libopen-pal.so.40|opal_progress < progress_thread" THREAD, {COMPUTES}},
};
// clang-format on

TEST(each_stack_has_its_kind_call_and_site)
{
    struct scene *scene = scene_create((struct report_options){0});
    struct rules *rules;
    assert_ok(rules_create(NULL, NULL, &rules));
    struct classifier *classifier = classifier_create(rules);
    for (const struct example *each = examples; each < examples + ARRAY_LENGTH(examples); each++) {
        struct sample sample = each->sample;
        sample.stack = scene_stack(scene, each->frames);
        struct verdict verdict = classifier_judge(classifier, &sample);
        AUTO_FREE char *got = xasprintf("%s%s%s", category_name(verdict.category),
                                        *verdict.kind ? "/" : "", verdict.kind);
        if (strcmp(got, each->verdict) != 0)
            fail_msg("%s is %s, by: %s", each->frames, got, verdict.rule->text);
        if (each->call)
            assert_string_equal(verdict.site->call, each->call);
        if (each->call && strstr(each->frames, "step@"))
            assert_string_equal(verdict.site->frame->function, "step");
    }
    classifier_destroy(classifier);
    rules_destroy(rules);
    scene_destroy(scene);
}

#define SYNCHRONISE CUDART("cudaStreamSynchronize") STEP
#define PREPARE "prepare@20 < main@4"
#define PROXY LIBC "sched_yield < " NCCL "??" THREAD

static struct sample running(struct scene *scene, const char *frames)
{
    return (struct sample){COMPUTES, .stack = scene_stack(scene, frames)};
}

/* The main thread is in `usual` in nineteen shots of twenty, beside a driver's thread that spins.
 */
static void check_verdict(const char *usual, const char *rare, const char *limit, const char *text)
{
    struct scene *scene = scene_create((struct report_options){
        .rules = "loader fetch function=next_batch", .rules_source = "mine"});
    for (int shot = 0; shot < 100; shot++)
        SCENE_SHOT(scene, running(scene, shot % 20 ? usual : rare),
                   running(scene, "libcuda.so.1|??" THREAD));
    json_t *cause = json_at(scene_json(scene), "verdict.0");
    assert_string_equal(json_string_value(json_at(cause, "kind")), "gpu");
    assert_string_equal(json_string_value(json_at(cause, "limit")), limit);
    assert_contains(json_string_value(json_at(cause, "text")), text);
    scene_destroy(scene);
}

TEST(the_verdict_says_which_waits_for_which)
{
    check_verdict(
        SYNCHRONISE, PREPARE, "gpu",
        "waits for its GPU 95% of the time, most in cudaStreamSynchronize < step (app.c:7)");
    check_verdict(PREPARE, SYNCHRONISE, "host", "The GPU waits for the job's host code");
    check_verdict("decode@9 < next_batch < main", SYNCHRONISE, "input",
                  "The GPU waits for the job's input pipeline");
    check_verdict(CUDART("cudaLaunchKernel") STEP, PREPARE, "launch", "cudaLaunchKernel < step");
}

TEST(a_device_that_is_never_seen_called_is_said_to_be_so)
{
    struct scene *scene = scene_create((struct report_options){0});
    for (int shot = 0; shot < 100; shot++)
        SCENE_SHOT(scene, running(scene, PREPARE), running(scene, "libcuda.so.1|??" THREAD));
    assert_contains(scene_text_at(scene, "verdict.0.text"), "no shot found it in a call");
    scene_destroy(scene);
}

#define RANKS 3

/* Rank 1 is in `odd`, and the others wait for their GPUs. Each has a second thread, in `helper`. */
static struct scene *play_job(struct sample odd, const char *frames, const char *helper, int shots)
{
    static struct process ranks[RANKS];
    struct scene *scene = scene_create((struct report_options){0});
    struct sample samples[2 * RANKS];
    odd.stack = scene_stack(scene, frames);
    for (int i = 0; i < RANKS; i++) {
        ranks[i] = (struct process){
            .slot = i, .pid = 100 + i, .name = "app", .rank = i, .ranks = RANKS, .launch = 1};
        scene->threads[i].process = scene->threads[RANKS + i].process = &ranks[i];
        samples[i] = i == 1 ? odd : running(scene, SYNCHRONISE);
        samples[RANKS + i] = running(scene, helper);
    }
    for (int shot = 0; shot < shots; shot++)
        scene_shot(scene, samples, ARRAY_LENGTH(samples));
    return scene;
}

TEST(under_nccl_ranks_wait_for_one_another_on_their_gpus)
{
    struct scene *scene = play_job((struct sample){COMPUTES}, PREPARE, PROXY, 100);
    assert_contains(scene_text(scene), "The others wait for rank 1");
    assert_contains(scene_text(scene), "prepare (app.c:20)");
    scene_destroy(scene);
    scene = play_job((struct sample){COMPUTES}, PREPARE, "libcuda.so.1|??" THREAD, 100);
    assert_null(strstr(scene_text(scene), "The others wait"));
    scene_destroy(scene);
}

TEST(under_nccl_a_rank_that_stays_away_is_a_hang_but_a_busy_gpu_is_none)
{
    struct scene *scene = play_job((struct sample){BLOCKS("clock_nanosleep")},
                                   LIBC "clock_nanosleep < " PREPARE, PROXY, 20000);
    assert_string_equal(scene_text_at(scene, "hangs.0.classes.0.ranks"), "[1]");
    scene_destroy(scene);
    scene = play_job((struct sample){COMPUTES}, SYNCHRONISE, PROXY, 20000);
    assert_string_equal(scene_text_at(scene, "verdict.0.kind"), "gpu");
    assert_false(report_has_alarm(scene->report));
    scene_destroy(scene);
}

#define MDRUN "gmx::Mdrunner::mdrunner" THREAD

/* Of three ranks in one process, the second sleeps. A fourth thread is in `other`. */
static size_t count_thread_hangs(struct sample other, const char *frames)
{
    struct scene *scene = scene_create((struct report_options){0});
    struct sample waiting = running(scene, "tMPI_Event_wait < tMPI_Bcast < step@7 < " MDRUN);
    struct sample asleep = {BLOCKS("futex"),
                            .stack = scene_stack(scene, CONDVAR "prepare@20 < " MDRUN)};
    other.stack = scene_stack(scene, frames);
    for (int shot = 0; shot < 2000; shot++)
        SCENE_SHOT(scene, waiting, asleep, waiting, other);
    json_t *hangs = json_at(scene_json(scene), "hangs");
    size_t count = json_array_size(hangs);
    if (count)
        assert_string_equal(json_string_value(json_at(hangs, "0.classes.0.ranks")), "[1]");
    scene_destroy(scene);
    return count;
}

TEST(ranks_that_are_threads_hang_unless_a_team_is_at_work)
{
    assert_int_equal(count_thread_hangs((struct sample){BLOCKS("futex")}, CONDVAR "worker" THREAD),
                     1);
    assert_int_equal(count_thread_hangs((struct sample){COMPUTES}, "forces < worker" THREAD), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_stack_has_its_kind_call_and_site),
        cmocka_unit_test(the_verdict_says_which_waits_for_which),
        cmocka_unit_test(a_device_that_is_never_seen_called_is_said_to_be_so),
        cmocka_unit_test(under_nccl_ranks_wait_for_one_another_on_their_gpus),
        cmocka_unit_test(under_nccl_a_rank_that_stays_away_is_a_hang_but_a_busy_gpu_is_none),
        cmocka_unit_test(ranks_that_are_threads_hang_unless_a_team_is_at_work),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
