#include "sampler/proc/births.h"

#include <time.h>

#define MOST_PROBED 2048 /* pids, beyond which a listing is cheaper */

void birth_watch_init(struct birth_watch *watch)
{
    *watch = (struct birth_watch){proc_open_load(), .last_pid = 0};
    watch->last_pid = proc_last_pid(watch->load);
}

void birth_watch_deinit(struct birth_watch *watch)
{
    cleanup_close(&watch->load);
    VECTOR_DEINIT(&watch->missing);
    VECTOR_DEINIT(&watch->listed);
}

/* One cheap call, which fails for a mere thread too. */
static bool is_process(pid_t pid)
{
    return clock_getcpuclockid(pid, &(clockid_t){0}) == 0;
}

/* Those after `before` and up to `last`, where the pids may have wrapped around in between. */
static void list_range(pid_t before, pid_t last, pid_list *born)
{
    pid_list all = {0};
    proc_list(0, &all);
    VECTOR_FOR_EACH (pid, &all)
        if (*pid > before && (*pid <= last || last < before))
            VECTOR_PUSH(born, *pid);
    VECTOR_FOR_EACH (pid, &all)
        if (*pid <= last && last < before)
            VECTOR_PUSH(born, *pid);
    VECTOR_DEINIT(&all);
}

void birth_watch_probe(struct birth_watch *watch, pid_list *born)
{
    /* A pid is given out a little before its process can be found. */
    VECTOR_FOR_EACH (pid, &watch->missing)
        if (is_process(*pid))
            VECTOR_PUSH(born, *pid);
    watch->missing.count = 0;

    pid_t before = watch->last_pid, last = watch->last_pid = proc_last_pid(watch->load);
    if (last < before || last - before > MOST_PROBED) {
        list_range(before, last, born);
        return;
    }
    for (pid_t pid = before + 1; pid <= last; pid++) {
        pid_list *list = is_process(pid) ? born : &watch->missing;
        VECTOR_PUSH(list, pid);
    }
}

static int compare_pids(const void *a, const void *b)
{
    return *(const pid_t *)a - *(const pid_t *)b;
}

void birth_watch_list(struct birth_watch *watch, pid_list *born)
{
    pid_t last = proc_last_pid(watch->load);
    pid_list now = {0}, *before = &watch->listed;
    if ((watch->settled && last == watch->listed_pid) || !proc_list(0, &now))
        return;
    VECTOR_SORT(&now, compare_pids);
    size_t at = 0;
    VECTOR_FOR_EACH (pid, &now) {
        while (at < before->count && before->items[at] < *pid)
            at++;
        if (at == before->count || before->items[at] != *pid)
            VECTOR_PUSH(born, *pid);
    }
    watch->settled = last && last == watch->listed_pid;
    watch->listed_pid = last;
    VECTOR_DEINIT(before);
    *before = now;
}
