#include "sampler/proc/files.h"
#include "sampler/target/access.h"
#include "tests/unit/support/unit.h"

#include <pthread.h>
#include <unistd.h>

#define AFTER_NAME(stack)                                                                       \
    " S 41 7 7 0 -1 4194304 10 11 12 13 14 15 16 17 20 0 1 0 2222 4096 1 18446744073709551615 " \
    "4096 8192 " stack " 0 0 0 0 0 0 0 0 0 17 3 0 0\n"
#define STAT(name) "7 (" name ")" AFTER_NAME("140737488347136")

TEST(stat_gives_each_field)
{
    struct proc_stat stat;
    assert_true(parse_stat(STAT("solver"), &stat));
    assert_string_equal(stat.name, "solver");
    assert_int_equal(stat.state, 'S');
    assert_int_equal(stat.parent, 41);
    assert_int_equal(stat.minor_faults, 10);
    assert_int_equal(stat.major_faults, 12);
    assert_int_equal(stat.user_ticks, 14);
    assert_int_equal(stat.system_ticks, 15);
    assert_int_equal(stat.children_ticks, 16 + 17);
    assert_int_equal(stat.start_ticks, 2222);
    assert_int_equal(stat.cpu, 3);
    assert_true(stat.program && !stat.kernel_thread && !stat.narrow);
}

TEST(the_stack_tells_a_32_bit_program_and_an_execve_under_way)
{
    struct proc_stat stat;
    assert_true(parse_stat("7 (a)" AFTER_NAME("4294955008"), &stat) && stat.narrow);
    assert_true(parse_stat("7 (a)" AFTER_NAME("0"), &stat) && !stat.narrow && !stat.program);
}

TEST(a_name_cannot_pose_as_other_fields)
{
    struct proc_stat stat;
    assert_true(parse_stat(STAT(") Z 1\n("), &stat));
    assert_string_equal(stat.name, ") Z 1\n(");
    assert_int_equal(stat.state, 'S');
    assert_true(parse_stat(STAT("kworker/u4:2-events_unbound"), &stat));
    assert_string_equal(stat.name, "kworker/u4:2-ev");
    uint64_t value;
    assert_true(parse_field("Tgid:\t1\nTgidx:\t2\nTgid:\t3\n", "Tgid", 10, &value));
    assert_int_equal(value, 3);
}

TEST(a_stat_that_is_cut_is_refused)
{
    static const char whole[] = STAT("a");
    struct proc_stat stat;
    for (size_t length = 0; length < sizeof whole - sizeof "3 0 0\n"; length++) {
        AUTO_FREE char *cut = xstrndup(whole, length);
        assert_false(parse_stat(cut, &stat));
    }
}

TEST(syscall_has_three_forms)
{
    struct proc_syscall now;
    assert_true(parse_syscall("running\n", &now) && now.running);
    assert_true(parse_syscall("-1 0x7ffc0 0x4010\n", &now) && !now.running);
    assert_true(now.call.number == SYSCALL_FAULT && now.sp == 0x7ffc0 && now.pc == 0x4010);
    assert_true(parse_syscall("7 0x1 0x2 0xffffffffffffffff 0x4 0x5 0x6 0x70 0x80\n", &now));
    assert_true(now.call.number == 7 && now.sp == 0x70 && now.pc == 0x80);
    assert_true(now.call.arguments[2] == UINT64_MAX && now.call.arguments[5] == 6);
    assert_false(parse_syscall("7 0x1 0x2\n", &now));
    assert_false(parse_syscall("", &now));
}

TEST(schedstat_and_keyed_fields)
{
    struct proc_schedstat times;
    assert_true(parse_schedstat("100 20 3\n", &times));
    assert_true(times.cpu_ns == 100 && times.queued_ns == 20 && times.runs == 3);
    assert_false(parse_schedstat("100 20\n", &times));
    uint64_t value;
    assert_true(parse_runnable("0.08 1.50 9.05 12/275 96511\n", &value) && value == 12);
    assert_false(parse_runnable("0.08 1.50 9.05 x/275 96511\n", &value));
    assert_false(parse_runnable("12/275", &value));
    assert_true(parse_field("\nCapEff:\t00ff\n", "CapEff", 16, &value) && value == 255);
    assert_true(parse_field("\nse.nr_migrations   :   9\n", "se.nr_migrations", 10, &value));
    assert_false(parse_field("\nSeccomp_filters:\t1\n", "Seccomp", 10, &value));
    assert_int_equal(value, 9);
}

#define SCHED(start)                          \
    "se.exec_start 9 (7, #threads: 1)\n---\n" \
    "se.exec_start       :  " start "\n"      \
    "se.sum_exec_runtime :  1.050051\nse.nr_migrations :  4\nnr_involuntary_switches : 6\n"

TEST(sched_gives_its_times_to_the_nanosecond)
{
    struct proc_sched sched;
    assert_true(parse_sched(SCHED("31536000000.000809"), &sched));
    assert_int_equal(sched.last_ran_ns, 31536000000000809);
    assert_int_equal(sched.cpu_ns, 1050051);
    assert_int_equal(sched.migrations, 4);
    assert_int_equal(sched.preemptions, 6);
    assert_false(parse_sched(SCHED("12.5"), &sched));
    assert_false(parse_sched(SCHED("12"), &sched));
    assert_false(parse_sched("", &sched));
}

TEST(this_kernel_s_files_parse)
{
    struct proc_stat stat;
    assert_true(proc_read_stat(getpid(), getpid(), &stat));
    assert_int_equal(stat.state, 'R');
    assert_int_equal(stat.parent, getppid());
    assert_true(proc_is_process(getpid(), stat.start_ticks));
    assert_false(proc_is_process(getpid(), stat.start_ticks + 1));
}

static void *find_youngest(void *found)
{
    *(bool *)found = proc_youngest_thread(getpid(), 2) == gettid() &&
                     !proc_youngest_thread(getpid(), 1) && !proc_youngest_thread(getpid(), 3);
    return NULL;
}

TEST(the_youngest_thread_is_told_only_for_the_right_count)
{
    pthread_t thread;
    bool found = false;
    assert_int_equal(proc_youngest_thread(getpid(), 1), getpid());
    assert_int_equal(pthread_create(&thread, NULL, find_youngest, &found), 0);
    pthread_join(thread, NULL);
    assert_true(found);
}

static void assert_explains(struct refusal refusal, const char *words)
{
    assert_error(access_explain(&refusal), ERROR_DENIED, words);
}

TEST(a_refusal_names_its_cause_and_cure)
{
    struct refusal own = {.pid = 7, .our_user = 1000, .its_user = 1000, .dumpable = true};
    assert_explains(own, "SELinux or AppArmor");
    own.filtered = true;
    assert_explains(own, "seccomp");
    own.yama_scope = 1;
    assert_explains(own, "start the program with `stackshot -- COMMAND`");
    own.yama_scope = 2;
    assert_explains(own, "is 2); use sudo");
    own.dumpable = false;
    assert_explains(own, "not dumpable");
    own.its_user = 33;
    assert_explains(own, "another user (uid 33)");
    own.our_user = 0;
    assert_explains(own, "--cap-add=SYS_PTRACE");
    own.may_trace_any = true;
    own.yama_scope = 3;
    assert_explains(own, "only a reboot");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(stat_gives_each_field),
        cmocka_unit_test(the_stack_tells_a_32_bit_program_and_an_execve_under_way),
        cmocka_unit_test(a_name_cannot_pose_as_other_fields),
        cmocka_unit_test(a_stat_that_is_cut_is_refused),
        cmocka_unit_test(syscall_has_three_forms),
        cmocka_unit_test(schedstat_and_keyed_fields),
        cmocka_unit_test(sched_gives_its_times_to_the_nanosecond),
        cmocka_unit_test(this_kernel_s_files_parse),
        cmocka_unit_test(the_youngest_thread_is_told_only_for_the_right_count),
        cmocka_unit_test(a_refusal_names_its_cause_and_cure),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
