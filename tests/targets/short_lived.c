/*
 * Children and threads that live for milliseconds, one at a time.
 *
 *     short_lived fork|spawn|orphan|thread MICROSECONDS ROUNDS
 *
 * In each round a child computes in `task`, and then the parent as long in `steady`. At the end it
 * prints the seconds spent in each. `spawn` runs the program that the variable TASK names, which is
 * to be a copy of this one.
 */
#include "tests/targets/target.h"

#include <fcntl.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>

static int64_t length_ns;

static inline __attribute__((always_inline)) int64_t compute(void)
{
    int64_t began = now_ns(), now;
    while ((now = now_ns()) < began + length_ns)
        burn(2000);
    return now - began;
}

static FRAME void *task(void *fd)
{
    int64_t spent = compute();
    CHECK(write((int)(intptr_t)fd, &spent, sizeof spent) == sizeof spent);
    return NULL;
}

static FRAME int64_t steady(void)
{
    return compute();
}

static void run_child(const char *kind, char *microseconds, int fd)
{
    void *argument = (void *)(intptr_t)fd;
    pid_t pid;
    if (strcmp(kind, "thread") == 0) {
        pthread_join(start_thread(task, argument), NULL);
        return;
    }
    if (strcmp(kind, "spawn") == 0) {
        posix_spawn_file_actions_t actions;
        posix_spawn_file_actions_init(&actions);
        posix_spawn_file_actions_adddup2(&actions, fd, STDOUT_FILENO);
        char *command[] = {getenv("TASK"), "task", microseconds, "1", NULL};
        CHECK(command[0] && posix_spawn(&pid, command[0], &actions, NULL, command, environ) == 0);
        posix_spawn_file_actions_destroy(&actions);
    } else if ((pid = fork()) == 0) {
        if (strcmp(kind, "orphan") != 0 || fork() == 0)
            task(argument);
        _exit(0);
    }
    CHECK(waitpid(pid, NULL, 0) == pid);
}

int main(int argc, char **argv)
{
    CHECK(argc == 4);
    length_ns = atol(argv[2]) * 1000;
    if (strcmp(argv[1], "task") == 0) {
        task((void *)STDOUT_FILENO);
        return 0;
    }
    int ends[2];
    CHECK(pipe2(ends, O_CLOEXEC) == 0);
    int64_t in_task = 0, in_steady = 0, spent;
    for (long rounds = atol(argv[3]); rounds > 0; rounds--) {
        run_child(argv[1], argv[2], ends[1]);
        CHECK(read(ends[0], &spent, sizeof spent) == sizeof spent);
        in_task += spent;
        in_steady += steady();
    }
    printf("%f %f\n", (double)in_task / 1e9, (double)in_steady / 1e9);
    return 0;
}
