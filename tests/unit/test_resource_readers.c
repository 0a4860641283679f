/* The readers of cgroups, settings and counters. Most hosts have one version of cgroups, or none.
 */
#include "base/clock.h"
#include "sampler/resources/allowance.h"
#include "sampler/resources/cgroup.h"
#include "sampler/resources/counters.h"
#include "tests/unit/support/unit.h"

#include <ftw.h>
#include <linux/perf_event.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static char top[] = "/tmp/stackshot cgroups-XXXXXX";

static void put(const char *path, const char *text)
{
    AUTO_FREE char *whole = xasprintf("%s/%s", top, path);
    for (char *slash = whole + strlen(top); (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(whole, 0700);
    }
    FILE *file = fopen(whole, "we");
    assert_non_null(file);
    fputs(text, file);
    fclose(file);
}

static void add_mount(struct cgroups *cgroups, const char *root, const char *point,
                      const char *rest)
{
    AUTO_FREE char *line = xasprintf("35 24 0:30 %s /tmp/stackshot\\040%s/%s rw shared:9 - %s\n",
                                     root, strchr(top, ' ') + 1, point, rest);
    cgroups_add_mount(cgroups, line);
}

TEST(version_2_gives_the_quota_that_throttles_and_the_lowest_limit)
{
    put("v2/pod/cpu.max", "200000 100000\n");
    put("v2/pod/cpu.stat", "usage_usec 9\nnr_periods 50\nnr_throttled 40\nthrottled_usec 3000\n");
    put("v2/pod/memory.max", "4096000\n");
    put("v2/pod/app/cpu.max", "50000 100000\n");
    put("v2/pod/app/cpu.stat", "usage_usec 9\nnr_periods 50\nnr_throttled 0\nthrottled_usec 0\n");
    put("v2/pod/app/memory.max", "max\n");
    put("v2/pod/app/memory.high", "2048000\n");
    put("v2/pod/app/memory.current", "1024\n");
    put("v2/pod/app/memory.events", "low 1\nhigh 7\nmax 3\n");
    put("v2/pod/app/leaf/cpu.max", "max 100000\n");
    struct cgroups cgroups = {0};
    add_mount(&cgroups, "/", "v2", "cgroup2 cgroup2 rw,nsdelegate");
    struct cpu_quota quota;
    struct memory_limit limit;
    cgroups_read(&cgroups, "0::/pod/app/leaf\n", &quota, &limit);
    assert_string_equal(quota.cgroup, "/pod");
    assert_true(quota.quota_ns == 200 * MILLISECOND && quota.period_ns == 100 * MILLISECOND);
    assert_true(quota.periods == 50 && quota.throttled_periods == 40);
    assert_int_equal(quota.throttled_ns, 3 * MILLISECOND);
    assert_string_equal(limit.cgroup, "/pod/app");
    assert_true(limit.bytes == 2048000 && limit.used == 1024 && limit.hits == 7);

    cgroups_read(&cgroups, "0::/../v2/pod\n", &quota, &limit);
    assert_true(!quota.cgroup && !limit.cgroup);
    cgroups_deinit(&cgroups);
}

TEST(version_1_is_found_where_a_container_mounts_only_its_own_part)
{
    put("cpu/cpu.cfs_quota_us", "30000\n");
    put("cpu/cpu.cfs_period_us", "100000\n");
    put("cpu/cpu.stat", "nr_periods 9\nnr_throttled 8\nthrottled_time 700\n");
    put("cpu/inner/cpu.cfs_quota_us", "-1\n");
    put("memory/memory.limit_in_bytes", "9223372036854771712\n");
    struct cgroups cgroups = {0};
    add_mount(&cgroups, "/", "cpuset", "cgroup cgroup rw,cpuset");
    add_mount(&cgroups, "/docker/a", "cpu", "cgroup cgroup rw,cpu,cpuacct");
    add_mount(&cgroups, "/docker/a", "memory", "cgroup cgroup rw,memory");
    struct cpu_quota quota;
    struct memory_limit limit;
    cgroups_read(&cgroups, "5:cpuset:/\n4:memory:/docker/a\n3:cpu,cpuacct:/docker/a/inner\n0::/\n",
                 &quota, &limit);
    assert_string_equal(quota.cgroup, "/docker/a");
    assert_true(quota.periods == 9 && quota.throttled_periods == 8 && quota.throttled_ns == 700);
    assert_null(limit.cgroup);

    cgroups_read(&cgroups, "3:cpu,cpuacct:/docker/ab\n", &quota, &limit);
    assert_null(quota.cgroup);
    cgroups_deinit(&cgroups);
}

TEST(only_numbers_of_threads_are_taken_from_the_environment)
{
    char text[] = "TOKEN=1\0OMP_NUM_THREADS=4,2\0MKL_NUM_THREADS=hunter2\0GOMAXPROCS=\0"
                  "OMP_NUM_THREADS=9\0OPENBLAS_NUM_THREADS=1";
    FILE *environment = fmemopen(text, sizeof text, "r");
    AUTO_FREE char *settings = allowance_settings(environment);
    assert_string_equal(settings, "OMP_NUM_THREADS=4,2 OPENBLAS_NUM_THREADS=1");
    fclose(environment);
}

/* Software events take the same path as the processor's, which a virtual machine may lack. */
TEST(counters_give_what_happened_since_the_last_reading)
{
    enum {
        PAGES = 200
    };
    static const struct perf_event_name events[COUNTER_KINDS] = {
        {PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK},
        {PERF_TYPE_SOFTWARE, 1000}, /* there is none such */
        {PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS},
        {PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MAJ},
    };
    int go[2] = {-1, -1}, done[2] = {-1, -1};
    assert_true(!pipe(go) && !pipe(done));
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    pid_t child = fork();
    char byte = 0;
    if (!child) {
        close(go[1]);
        while (read(go[0], &byte, 1) == 1) {
            volatile char *variables =
                mmap(NULL, PAGES * page, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
            for (size_t i = 0; i < PAGES; i++)
                variables[i * page] = 1;
            if (write(done[1], &byte, 1) != 1)
                break;
        }
        _exit(0);
    }
    struct counter_set set = {0};
    pid_list threads = {&child, 1, 1};
    unsigned room = 2;
    struct counters counted[3];
    for (int i = 0; i < 3; i++) {
        counted[i] = counter_set_read(&set, events, child, &threads, &room);
        assert_true(write(go[1], &byte, 1) == 1 && read(done[0], &byte, 1) == 1);
    }
    close(go[1]);
    waitpid(child, NULL, 0);
    counter_set_deinit(&set, &room);
    assert_int_equal(room, 2);
    if (counted[0].state == COUNTERS_DENIED && !getenv("CI"))
        skip();
    assert_int_equal(counted[2].state, COUNTERS_COUNTING);
    assert_int_equal(counted[2].offered, 1 | 4 | 8);
    assert_in_range(counted[2].counts[2], PAGES, PAGES * 5 / 4);
    assert_true(counted[2].counted_ns > 0 && counted[2].counts[0] > 0 && !counted[2].counts[3]);
}

static int remove_entry(const char *path, const struct stat *status __attribute__((unused)),
                        int type __attribute__((unused)), struct FTW *walk __attribute__((unused)))
{
    return remove(path);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(version_2_gives_the_quota_that_throttles_and_the_lowest_limit),
        cmocka_unit_test(version_1_is_found_where_a_container_mounts_only_its_own_part),
        cmocka_unit_test(only_numbers_of_threads_are_taken_from_the_environment),
        cmocka_unit_test(counters_give_what_happened_since_the_last_reading),
    };
    if (!mkdtemp(top))
        return 1;
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    nftw(top, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    return failed;
}
