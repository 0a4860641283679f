/* The built-in rules against the waits of real programs, and the parser of rules. */
#include "aggregate/rules/classifier.h"
#include "tests/unit/support/scene.h"
#include "tests/unit/support/unit.h"

#include <string.h>

#define LIBC "libc.so.6|"
#define NAMELESS LIBC "?? < "
#define MPI "libmpi.so.40|"
#define PAL "libopen-pal.so.40|"
#define EVENT_LOOP \
    LIBC "__poll < libevent_core-2.1.so.7|?? < libevent_core-2.1.so.7|event_base_loop"
#define DISPATCH "libevent_core-2.1.so.7|?? < libevent_core-2.1.so.7|event_base_loop < "
#define RECV PAL "opal_progress < mca_pml_ob1.so|mca_pml_ob1_recv < " MPI "PMPI_Recv < work"

#define RUNS(call) .state = STATE_RUNNING, .syscall = (call)
#define BLOCKS(call) .state = STATE_SLEEPING, .syscall = (call)
#define WAITS(operation, value) BLOCKS("futex"), .arguments = {0x1000, (operation), (value)}
#define WAKES(count) RUNS("futex"), .arguments = {0x1000, 0x81, (count)}
#define ON(what) .descriptor = (&(struct descriptor){.kind = DESCRIPTOR_##what})
#define COMPUTES RUNS(NULL)
#define HOUR (3600 * SECOND)

/* Its site must be `work`, if the stack has that. */
struct example {
    const char *verdict, *frames;
    struct sample sample;
};

static void check(const char *own_rules, const struct example *examples, size_t count)
{
    struct scene *scene = scene_create((struct report_options){0});
    struct rules *rules;
    assert_ok(rules_create(own_rules, "mine", &rules));
    struct classifier *classifier = classifier_create(rules);
    for (const struct example *example = examples; example < examples + count; example++) {
        struct sample sample = example->sample;
        sample.stack = example->frames ? scene_stack(scene, example->frames) : NULL;
        struct verdict verdict = classifier_judge(classifier, &sample);
        AUTO_FREE char *got = xasprintf("%s%s%s", category_name(verdict.category),
                                        *verdict.kind ? "/" : "", verdict.kind);
        if (strcmp(got, example->verdict) != 0)
            fail_msg("%s is %s, not %s, by: %s", example->frames, got, example->verdict,
                     verdict.rule->text);
        if (example->frames && strstr(example->frames, "< work"))
            assert_string_equal(verdict.site->frame->function, "work");
    }
    classifier_destroy(classifier);
    rules_destroy(rules);
    scene_destroy(scene);
}

#define CHECK(own_rules, ...)                         \
    check(own_rules, (struct example[]){__VA_ARGS__}, \
          sizeof((struct example[]){__VA_ARGS__}) / sizeof(struct example))

// clang-format off
TEST(glibc_without_debug_symbols)
{
    CHECK(NULL,
        {"lock/mutex", NAMELESS LIBC "pthread_mutex_lock < work", {WAITS(0x80, 2)}},
        {"lock/mutex", NAMELESS LIBC "pthread_mutex_lock < work", {WAITS(0x0, 2)}},
        {"lock/mutex", NAMELESS NAMELESS LIBC "pthread_cond_wait < work", {WAITS(0x80, 2)}},
        {"lock/mutex", NAMELESS NAMELESS "work", {WAITS(0x189, 2)}},
        {"lock/mutex", NAMELESS NAMELESS "work", {WAITS(0x86, 0)}},
        {"lock/mutex", NAMELESS "work", {WAITS(0x0, 0x80000000 + 4121)}},
        {"lock/mutex", NAMELESS "work=pthread_mutex_unlock", {WAKES(1)}},
        {"lock/rwlock", NAMELESS LIBC "__pthread_rwlock_rdlock < work", {WAITS(0x189, 3)}},
        {"lock/rwlock", NAMELESS LIBC "__pthread_rwlock_wrlock < work", {WAITS(0x189, 2)}},
        {"lock/once", NAMELESS "work=pthread_once", {WAITS(0x80, 1)}},
        {"lock/stdio", LIBC "__lll_lock_wait_private < " LIBC "fputs < work", {WAITS(0x80, 2)}},
        {"lock/malloc", LIBC "__lll_lock_wait_private < " LIBC "malloc < work", {WAITS(0x80, 2)}},
        {"lock/malloc", LIBC "__lll_lock_wake_private < " NAMELESS "work=free", {WAKES(1)}},
        {"lock/spinlock", "~" LIBC "pthread_spin_lock < work", {COMPUTES}},
        {"lock/file", LIBC "flock < work", {BLOCKS("flock")}},
        {"lock/file", LIBC "fcntl64 < work", {BLOCKS("fcntl")}},
        {"idle/condvar", NAMELESS LIBC "pthread_cond_wait < work", {WAITS(0x189, 0)}},
        {"idle/condvar", NAMELESS LIBC "pthread_cond_timedwait < work", {WAITS(0x89, 0)}},
        {"idle/condvar", NAMELESS LIBC "pthread_cond_clockwait < work", {WAITS(0x89, 2)}},
        {"idle/semaphore", NAMELESS NAMELESS "work=sem_wait", {WAITS(0x189, 0)}},
        {"idle/join", NAMELESS NAMELESS "work", {WAITS(0x109, 2)}},
        {"idle/barrier", LIBC "pthread_barrier_wait < work", {WAITS(0x80, 0)}},
        {"idle/barrier", LIBC "pthread_barrier_wait < work", {WAITS(0x80, 2)}},
        {"syscall/futex", LIBC "pthread_cond_signal < work", {WAKES(1)}},
        {"syscall/mmap", LIBC "mmap64 < " LIBC "malloc < work", {RUNS("mmap")}},
        {"user", LIBC "pthread_mutex_lock < work", {COMPUTES}},
        {"user", LIBC "pthread_spin_lock < work", {COMPUTES}});
}

TEST(glibc_with_debug_symbols_or_linked_statically)
{
    CHECK(NULL,
        {"lock/mutex", "+futex_wait < __GI___lll_lock_wait < +lll_mutex_lock_optimized < "
                       "___pthread_mutex_lock < std::mutex::lock < work", {WAITS(0x80, 2)}},
        {"lock/mutex", "__lll_lock_wait < __pthread_mutex_cond_lock < ___pthread_cond_wait < work",
         {WAITS(0x80, 2)}},
        {"lock/mutex", "__futex_abstimed_wait_common < __pthread_mutex_clocklock_common < work",
         {WAITS(0x189, 2)}},
        {"lock/mutex", "__pthread_mutex_lock_full < work", {WAITS(0x0, 0x80001019)}},
        {"lock/mutex", "__lll_lock_wake < __pthread_mutex_unlock_usercnt < work", {WAKES(1)}},
        {"lock/rwlock", "__futex_abstimed_wait_common < +__pthread_rwlock_wrlock_full64 < work",
         {WAITS(0x189, 2)}},
        {"lock/once", "+futex_wait < __pthread_once_slow < work", {WAITS(0x80, 1)}},
        {"lock/stdio", "__lll_lock_wait_private < _IO_fwrite < work", {WAITS(0x80, 2)}},
        {"lock/malloc", "__lll_lock_wait_private < _int_free < work", {WAITS(0x80, 2)}},
        {"idle/condvar", "__futex_abstimed_wait_common < ___pthread_cond_timedwait64 < work",
         {WAITS(0x189, 0)}},
        {"idle/semaphore", "do_futex_wait < __new_sem_wait_slow64 < work", {WAITS(0x189, 0)}},
        {"idle/join", "__pthread_clockjoin_ex < work", {WAITS(0x109, 4122)}},
        {"idle/barrier", "+futex_wait < ___pthread_barrier_wait < work", {WAITS(0x80, 2)}},
        {"idle/sleep", "nanosleep < work < __pthread_once_slow < main", {BLOCKS("nanosleep")}});
}

TEST(other_runtimes)
{
    CHECK(NULL,
        {"idle/event", "syscall < std::__detail::__platform_wait<int> < work@7", {WAITS(0x0, 2)}},
        {"lock/mutex", "syscall < std::sys::futex::Mutex::lock_contended < work", {WAITS(0x89, 2)}},
        {"idle/event", "syscall < std::sys::futex::Condvar::wait < work", {WAITS(0x89, 2)}},
        {"lock/rwlock", "syscall < work", {WAITS(0x89, 0x7fffffff)}},
        {"lock/mutex", "__syscall_cp_c", {WAITS(0x80, 0xffffffff80000010)}},
        {"idle/condvar", "ld-musl-x86_64.so.1|??", {WAITS(0x80, 2)}},
        {"spin/barrier", "~libgomp.so.1|?? < work=GOMP_barrier", {COMPUTES}},
        {"spin/barrier", "~libgomp.so.1|?? < " LIBC "??", {COMPUTES}},
        {"idle/barrier", "libgomp.so.1|?? < work", {WAITS(0x80, 0)}},
        {"lock/critical", "~libgomp.so.1|?? < work=GOMP_critical_start", {COMPUTES}},
        {"lock/critical", "libgomp.so.1|?? < work", {WAITS(0x80, 0xffffffff)}},
        {"spin/barrier", "sched_yield < __kmpc_barrier < work", {RUNS("sched_yield")}},
        {"user", "task < libomp.so.5|?? < __kmpc_barrier < main", {COMPUTES}},
        {"lock/database", "epoll_wait < WaitLatch < ProcSleep", {BLOCKS("epoll_wait")}},
        {"lock/database", NAMELESS "PGSemaphoreLock < LWLockAcquire", {WAITS(0x109, 0)}},
        {"lock/monitor", "pthread_cond_wait < ObjectMonitor::EnterI", {WAITS(0x189, 0)}},
        {"lock/gil", "pthread_cond_timedwait < take_gil", {WAITS(0x89, 0)}});
}

TEST(a_lock_call_is_known_by_its_words_in_any_style)
{
    static const char *const locks[] = {
        "Gate::lock", "Gate::Lock", "ns::Gate<T>::lockShared", "table_lock_slow", "LockBuffer",
        "LWLockTake", "EnterCriticalSection", "acquire_mutex", "TicketMutex::acquire", "RWLock::read",
        "MutexLocker::MutexLocker", "ReadGuard::~ReadGuard", "PR_EnterMonitor", "TAKE_SPINLOCK",
        "<a::RawMutex as b::Raw>::lock", "sync.(*Mutex).lockSlow", "void ns::lock_all<a::b>",
        "getlock_", "lock2", "mcs_acquire", "PageLatch::Enter", "latch_acquire", "accept_mutex_on",
    };
    static const char *const others[] = {
        "read_block", "Block", "clock_tick", "Clock::wait", "unblock", "find_deadlock", "locker_room",
        "with_lock", "flush_locked", "runUnderLock", "lock_and_flush", "lock_free_pop", "hold_lock",
        "LockManager::run", "lock_timeout_thread", "process_lock_requests", "Queue<Mutex>::take",
        "Semaphore::acquire", "Pool::acquire", "Latch::wait", "Mutex::wait", "f<lock>",
        "Latch::release", "Latch::count_down", "acquire_ticket", "wait_on",
    };
    for (size_t i = 0; i < ARRAY_LENGTH(locks) + ARRAY_LENGTH(others); i++) {
        bool lock = i < ARRAY_LENGTH(locks);
        const char *name = lock ? locks[i] : others[i - ARRAY_LENGTH(locks)];
        AUTO_FREE char *frames = xasprintf("usleep < %s < %s < main", name, lock ? "work" : "f");
        const char *verdict = !lock ? "idle/sleep" : strcasestr(name, "spin") ? "lock/spinlock"
                            : strcasestr(name, "read") || strstr(name, "Shared") ? "lock/rwlock"
                            : "lock/mutex";
        CHECK(NULL, {verdict, frames, {BLOCKS("clock_nanosleep")}});
    }
}

TEST(beneath_a_lock_call)
{
    CHECK(NULL,
        {"lock/mutex", "pthread_cond_wait < Event::wait < Gate::lock < work < main", {WAITS(0x189, 0)}},
        {"lock/mutex", "syscall < contend < Gate::lock=contend < work < main", {WAITS(0x80, 7)}},
        {"lock/mutex", "syscall < work=Gate::unlock < main", {WAKES(1)}},
        {"lock/mutex", "sched_yield < Gate::lock < std::lock_guard<Gate>::lock_guard < work < main",
         {RUNS("sched_yield")}},
        {"lock/spinlock", "~+cpu_relax < Ticket::lock < work < main", {COMPUTES}},
        {"lock/mutex", "read < Gate::lock < work < main", {BLOCKS("read"), ON(EVENT)}},
        {"lock/mutex", "pthread_mutex_lock < work < lock_rows < main", {WAITS(0x80, 2)}},
        {"lock/spinlock", "Gate::lock < work < main", {COMPUTES, .flags = SAMPLE_BUSY_LOOP}},
        {"user", "Gate::lock < main", {COMPUTES}},
        {"syscall/fsync", "fsync < work < lock_file < main", {RUNS("fsync")}},
        /* Callbacks: one called through a pointer, and a lambda. */
        {"idle/sleep", "usleep < work < Gate::lock < main", {BLOCKS("nanosleep")}},
        {"idle/sleep", "usleep < +f::{lambda()#1}::operator() < Gate::lock < main", {BLOCKS("nanosleep")}},
        {"idle/semaphore", "sem_wait < PyThread_acquire_lock_timed < main", {WAITS(0x189, 0)}});
}

TEST(a_futex_value_of_two_proves_nothing)
{
    CHECK(NULL,
        {"idle/unclassified", LIBC "syscall < ?? < ??", {WAITS(0x80, 2)}},
        {"idle/unclassified", LIBC "syscall < work", {WAITS(0x89, 2)}},
        {"idle/unclassified", LIBC "syscall < park < Cell::exclusive < main", {WAITS(0x80, 2)}},
        {"idle/event", LIBC "syscall < park < Semaphore::acquire < main", {WAITS(0x80, 2)}},
        {"idle/event", LIBC "syscall < JobQueue::pop < main", {WAITS(0x80, 2)}},
        {"idle/event", LIBC "syscall < libtbb.so.12|?? < " LIBC "start_thread", {WAITS(0x80, 2)}},
        /* Before glibc 2.25 a condition counted its waits in the word. */
        {"idle/condvar", "libpthread-2.17.so|pthread_cond_wait < work", {WAITS(0x80, 2)}},
        {"lock/mutex", "__lll_mutex_lock_wait < _L_mutex_lock_107 < pthread_mutex_lock < work",
         {WAITS(0x80, 2)}},
        {"lock/mutex", "?? < ??", {WAITS(0x80, 2), .lock.state = {LOCK_MUTEX, 2, .owner = 7}}});
}

TEST(real_systems)
{
    CHECK(NULL,
        {"lock/monitor", "pthread_cond_wait < PlatformEvent::park < ObjectMonitor::enter_internal < "
                         "InterpreterRuntime::monitorenter < work < main", {WAITS(0x189, 0)}},
        {"lock/monitor", "pthread_cond_signal < InterpreterRuntime::monitorexit < work < main", {WAKES(1)}},
        {"idle/condvar", "pthread_cond_wait < PlatformEvent::park < ObjectMonitor::wait", {WAITS(0x189, 0)}},
        {"lock/database", "pthread_cond_timedwait < MDL_wait::timed_wait < MDL_context::acquire_lock < "
                          "work < main", {WAITS(0x189, 0)}},
        {"lock/database", "epoll_wait < WaitLatch < ProcSleep < ?? < LockAcquireExtended < "
                          "XactLockTableWait < work < main", {BLOCKS("epoll_wait")}},
        {"idle/event", "epoll_wait < WaitEventSetWait < WaitLatch < work", {BLOCKS("epoll_wait"), .timeout_ns = HOUR}},
        {"lock/database", "usleep < libsqlite3.so.0|?? < main", {BLOCKS("clock_nanosleep")}},
        {"lock/database", "usleep < rocksdb::DBImpl::DelayWrite < work", {BLOCKS("clock_nanosleep")}},
        {"lock/malloc", "pthread_mutex_lock < libjemalloc.so.2|?? < work", {WAITS(0x80, 2)}},
        {"idle/condvar", "pthread_cond_wait < libjemalloc.so.2|??", {WAITS(0x189, 0)}},
        {"lock/gil", "pthread_cond_wait < libruby-3.1.so|?? < libruby-3.1.so|rb_nogvl", {WAITS(0x189, 0)}},
        {"idle/condvar", "pthread_cond_wait < libruby-3.1.so|?? < libruby-3.1.so|rb_ensure", {WAITS(0x189, 0)}},
        {"syscall/fsync", "fsync < flush_file < H5Fflush < work", {RUNS("fsync")}},
        {"user", "kernel < libopenblas.so.0|?? < libopenblas.so.0|dtrmm_ < work", {COMPUTES}},
        {"user", "memcpy < work < libhdf5.so.103|H5Literate < main", {COMPUTES}});
}

TEST(rules_alone_add_a_runtime)
{
    CHECK("library module=libfpga*\n"
          "runtime fpga function=fpga*\n"
          "spin/fpga runtime=fpga routine=*Synchronize\n",
        {"spin/fpga", "helper < libfpga.so|fpgaSynchronize < work", {COMPUTES}},
        {"spin/fpga", "libfpga.so|?? < work=fpgaSynchronize", {COMPUTES}},
        {"user", "helper < libfpga.so|fpgaLaunch < work", {COMPUTES}});
    CHECK("library function=my_mpi_*\nmpi function=my_mpi_*\n",
        {"spin/mpi", "helper < my_mpi_wait < work", {COMPUTES}});
}

TEST(under_mpi)
{
    CHECK(NULL,
        {"spin/mpi", EVENT_LOOP " < " RECV, {RUNS("poll")}},
        {"spin/mpi", "mca_btl_vader.so|?? < " RECV, {COMPUTES}},
        {"spin/mpi", LIBC "__sched_yield < " MPI "PMPI_Barrier < work", {RUNS("sched_yield")}},
        {"spin/mpi", "libfast.so|?? < libmpich.so.12|PMPI_Recv < work", {COMPUTES}},
        {"spin/mpi", MPI "?? < work=MPI_Testany", {COMPUTES}},
        {"spin/mpi", "libmpichfort.so.12|mpi_allreduce_f08ts_ < work", {COMPUTES}},
        {"spin/mpi-asleep", "usleep < " MPI "PMPI_Finalize < work", {BLOCKS("clock_nanosleep")}},
        {"spin/mpi-asleep", "usleep < " MPI "ompi_mpi_finalize < work", {BLOCKS("clock_nanosleep")}},
        {"idle/event", EVENT_LOOP " < " PAL "??", {BLOCKS("poll"), .timeout_ns = HOUR}},
        {"user/mpi", MPI "ompi_op_base_2buff_sum_double < " MPI "PMPI_Reduce < work", {COMPUTES}},
        {"user/mpi", "mca_op_avx.so|?? < " MPI "PMPI_Reduce < work", {COMPUTES}},
        {"user/mpi", NAMELESS PAL "opal_copy=memcpy < " RECV, {COMPUTES}},
        {"spin/mpi", LIBC "memcpy < " DISPATCH RECV, {COMPUTES}},
        {"user/mpi", LIBC "memcpy < mca_btl_tcp.so|?? < " DISPATCH RECV, {COMPUTES}},
        {"user/mpi", LIBC "memcpy < " PAL "opal_convertor_unpack < " DISPATCH RECV, {COMPUTES}},
        {"user/mpi", "[vdso]|?? < " MPI "PMPI_Wtime < work", {COMPUTES}},
        {"syscall/readv", LIBC "readv < " RECV, {RUNS("readv"), ON(SOCKET)}},
        {"syscall/read", LIBC "read < " RECV, {BLOCKS("read"), ON(SOCKET)}},
        {"lock/mutex", LIBC "pthread_mutex_lock < " RECV, {WAITS(0x80, 2)}},
        {"user", LIBC "memset < MPI_Setup=memset < main=MPI_Setup", {COMPUTES}},
        {"spin/mpi", "poll_queues < PMPI_Recv < work", {COMPUTES}},
        {"spin/mpi", "poll_queues < MPI_Waitall < work", {COMPUTES}},
        {"user", "solve < mpi_driver_ < main=mpi_driver_", {COMPUTES}});
}

TEST(spins_waits_and_system_calls)
{
    CHECK(NULL,
        {"spin/poll", "poll < work", {RUNS("poll"), .timeout_ns = 0}},
        {"spin/yield", "sched_yield < work", {RUNS("sched_yield")}},
        {"spin/pause", "~+_mm_pause < work", {COMPUTES}},
        {"spin/pause", "await_result < main", {COMPUTES, .flags = SAMPLE_BUSY_LOOP}},
        {"user", "await_result < main", {COMPUTES}},
        {"user", "sum_up < main", {COMPUTES, .flags = SAMPLE_BUSY_LOOP}},
        {"lock/critical", "~libgomp.so.1|?? < libgomp.so.1|GOMP_ordered_start < work", {COMPUTES}},
        {"syscall/epoll_wait", "epoll_wait < work", {RUNS("epoll_wait"), .timeout_ns = HOUR}},
        {"idle/event", "poll < work", {RUNS("poll"), .timeout_ns = HOUR, .flags = SAMPLE_QUEUED}},
        {"idle/event", "select < work", {BLOCKS("pselect6"), .timeout_ns = TIMEOUT_NONE}},
        {"idle/accept", "accept < work", {BLOCKS("accept4")}},
        {"idle/child", "waitpid < work", {BLOCKS("wait4")}},
        {"idle/input", "read < work", {BLOCKS("read"), ON(PIPE)}},
        {"idle/input", "read < work", {BLOCKS("read"), ON(TERMINAL)}},
        {"idle/input", "read < work", {BLOCKS("read"), ON(EVENT)}},
        {"idle/input", "recv < work", {BLOCKS("recvfrom"), ON(SOCKET)}},
        {"idle/stopped", "work", {.state = STATE_STOPPED}},
        {"syscall/read", "read < work", {RUNS("read"), ON(PIPE)}},
        {"syscall/read", "read < work", {BLOCKS("read"), ON(FILE)}},
        {"syscall/write", "write < work", {BLOCKS("write"), ON(PIPE)}},
        {"syscall/fsync", "fsync < work", {.state = STATE_DISK, .syscall = "fsync"}},
        {"syscall/page-fault", "work", {.state = STATE_DISK, .flags = SAMPLE_IN_KERNEL}},
        {"syscall/unknown", "work", {COMPUTES, .flags = SAMPLE_IN_KERNEL}},
        {"user/unknown", NULL, {COMPUTES, .flags = SAMPLE_MODE_UNKNOWN}});
}

TEST(the_form_of_a_file_changes_nothing)
{
    static const char *const forms[] = {
        "lock/ticket stack=take_*,\"operator new\" state=running\nlibrary function=take_*",
        ("\xef\xbb\xbfLOCK/Ticket\tSTACK = take_* ,\t\"operator new\"  State=RUNNING # why\r\n"
         "\r\n  LIBRARY Function=take_*\r\n"),
        "list mine = take_*\rlock/ticket stack=$mine state!=sleeping\rlibrary function=$mine\r",
    };
    for (size_t i = 0; i < ARRAY_LENGTH(forms); i++)
        CHECK(forms[i],
            {"lock/ticket", "take_ticket < work", {COMPUTES}},
            {"idle/sleep", "take_ticket < work", {BLOCKS("nanosleep")}},
            {"user", "Take_ticket < main", {COMPUTES}});
}
// clang-format on

TEST(the_mpi_routine_is_spelled_as_in_c)
{
    static const char *const stacks[] = {
        MPI "PMPI_Allreduce < work",
        MPI "PMPI_Send < libmpi_mpifh.so.40|ompi_allreduce_f < work",
        MPI "?? < libmpichfort.so.12|pmpi_allreduce_ < work",
        MPI "?? < libmpichfort.so.12|mpi_allreduce_f08ts_ < work",
    };
    for (size_t i = 0; i < ARRAY_LENGTH(stacks); i++) {
        struct scene *scene = scene_create((struct report_options){0});
        SCENE_SHOT(scene, {.stack = scene_stack(scene, stacks[i])});
        assert_contains(scene_text(scene), "MPI_Allreduce < work\n");
        assert_true(json_number_value(json_at(scene_json(scene), "processes.0.mpi.fraction")) == 1);
        scene_destroy(scene);
    }
}

TEST(a_bad_rule_is_refused_with_its_line)
{
    static const char *const cases[][2] = {
        {"\r\n# note\r\nlocks stack=f", "mine:3: 'locks' is not a category"},
        {"lock", "mine:1: 'lock' needs a condition"},
        {"lock my_lock", "write stack=my_lock"},
        {"lock stak=f", "'stak' is not a fact; use one of stack"},
        {"lock stack=", "a value is missing"},
        {"lock stack= state=running", "a value is missing"},
        {"lock stack=\"f", "not closed"},
        {"idle label=x stack=f", "only a rule for lock wait"},
        {"runtime function=f", "not a runtime's name"},
        {"lock/ stack=f", "not a kind"},
        {"lock state=awake", "use running, queued"},
        {"lock value=9..1", "LOW..HIGH"},
        {"lock value=99999999999999999999", "cannot be"},
        {"lock stack=$none", "list none"},
        {"library syscall=poll", "use one of function, module, file"},
        {"list a = b c", "a comma is missing"},
        {"list a = b\nlist a = $a,$a,$a,$a,$a,$a,$a,$a,$a,$a,$a,$a,$a,$a,$a", "at most"},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        struct rules *rules;
        assert_error(rules_create(cases[i][0], "mine", &rules), ERROR_USAGE, cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(glibc_without_debug_symbols),
        cmocka_unit_test(glibc_with_debug_symbols_or_linked_statically),
        cmocka_unit_test(other_runtimes),
        cmocka_unit_test(a_lock_call_is_known_by_its_words_in_any_style),
        cmocka_unit_test(beneath_a_lock_call),
        cmocka_unit_test(a_futex_value_of_two_proves_nothing),
        cmocka_unit_test(real_systems),
        cmocka_unit_test(rules_alone_add_a_runtime),
        cmocka_unit_test(under_mpi),
        cmocka_unit_test(spins_waits_and_system_calls),
        cmocka_unit_test(the_form_of_a_file_changes_nothing),
        cmocka_unit_test(the_mpi_routine_is_spelled_as_in_c),
        cmocka_unit_test(a_bad_rule_is_refused_with_its_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
