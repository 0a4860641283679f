/* Prints what calls on locks give in odd cases. It must be the same when they are counted. */
#include "tests/targets/target.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <ucontext.h>

#define SHOW(call)                                     \
    do {                                               \
        errno = EXDEV;                                 \
        int result = (call), number = errno;           \
        printf("%s: %d, %d\n", #call, result, number); \
    } while (0)

static pthread_mutex_t in_handler = PTHREAD_MUTEX_INITIALIZER, in_loop = PTHREAD_MUTEX_INITIALIZER;
static volatile sig_atomic_t handled;
static const struct timespec past = {1, 0}, invalid = {1, -1};

static void use(pthread_mutex_t *mutex)
{
    CHECK(!pthread_mutex_lock(mutex) && !pthread_mutex_unlock(mutex));
}

static void *take(void *mutex)
{
    pthread_mutex_lock(mutex);
    return NULL;
}

static void mutexes(int type, int robust, int protocol)
{
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_settype(&attributes, type);
    pthread_mutexattr_setrobust(&attributes, robust);
    pthread_mutexattr_setprotocol(&attributes, protocol);
    pthread_mutex_t mutex;
    pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
    SHOW(pthread_mutex_init(&mutex, &attributes));
    SHOW(pthread_mutex_timedlock(&mutex, &invalid));
    SHOW(pthread_cond_timedwait(&condition, &mutex, &invalid));
    SHOW(pthread_cond_timedwait(&condition, &mutex, &past));
    SHOW(pthread_mutex_trylock(&mutex));
    SHOW(pthread_mutex_timedlock(&mutex, &past));
    for (int i = 0; i < (type == PTHREAD_MUTEX_NORMAL ? 1 : 4); i++)
        SHOW(pthread_mutex_unlock(&mutex));
    for (size_t i = 0; i < sizeof mutex && type == PTHREAD_MUTEX_NORMAL; i++)
        printf("%d", ((unsigned char *)&mutex)[i]);
    if (robust) {
        pthread_join(start_thread(take, &mutex), NULL);
        SHOW(pthread_mutex_lock(&mutex));
        SHOW(pthread_mutex_unlock(&mutex));
        SHOW(pthread_mutex_lock(&mutex));
        SHOW(pthread_mutex_timedlock(&mutex, &past));
    }
#if defined(__GLIBC__) && __GLIBC_MINOR__ >= 30
    SHOW(pthread_mutex_clocklock(&mutex, CLOCK_THREAD_CPUTIME_ID, &past));
#endif
    SHOW(pthread_mutex_destroy(&mutex));
}

static void rwlocks(void)
{
    pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
    errno = 0;
    if (!pthread_rwlock_timedwrlock(&rwlock, &invalid))
        SHOW(pthread_rwlock_unlock(&rwlock));
    SHOW(pthread_rwlock_wrlock(&rwlock));
    SHOW(pthread_rwlock_timedrdlock(&rwlock, &past));
    SHOW(pthread_rwlock_tryrdlock(&rwlock));
    SHOW(pthread_rwlock_unlock(&rwlock));
    SHOW(pthread_rwlock_rdlock(&rwlock));
    SHOW(pthread_rwlock_timedwrlock(&rwlock, &past));
    SHOW(pthread_rwlock_unlock(&rwlock));
}

/* The first use of a lock in shared memory reads a file, and must be no point of cancellation. */
static void *lock_while_cancelled(void *passed)
{
    pthread_spinlock_t spinlock;
    pthread_cancel(pthread_self());
    pthread_spin_init(&spinlock, PTHREAD_PROCESS_SHARED);
    use(&in_loop);
    *(int *)passed = 1;
    pthread_testcancel();
    return NULL;
}

static void cancellation(void)
{
    int passed = 0;
    void *status;
    pthread_join(start_thread(lock_while_cancelled, &passed), &status);
    SHOW(passed && status == PTHREAD_CANCELED);
}

#if defined(__GLIBC__) && defined(__x86_64__)
int old_init(void *condition, const void *attributes);
int old_timedwait(void *condition, pthread_mutex_t *mutex, const struct timespec *deadline);
__asm__(".symver old_init, pthread_cond_init@GLIBC_2.2.5;"
        ".symver old_timedwait, pthread_cond_timedwait@GLIBC_2.2.5");

static void old_conditions(void)
{
    long words[8] = {0, 1, 2, 3, 4, 5, 6, 7}; /* it has room for one */
    SHOW(old_init(words, NULL));
    pthread_mutex_lock(&in_loop);
    SHOW(old_timedwait(words, &in_loop, &past));
    pthread_mutex_unlock(&in_loop);
    SHOW(words[1] + words[2] + words[3] + words[4] + words[5] == 15);
}

/* Its stack ends at a page that cannot be read. */
static void use_in_fibre(void)
{
    use(&in_loop);
}

static void fibre(void)
{
    size_t size = 16384;
    char *stack = mmap(NULL, 3 * size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(stack + size, size, PROT_READ | PROT_WRITE);
    ucontext_t ours, its;
    getcontext(&its);
    its.uc_stack = (stack_t){.ss_sp = stack + size, .ss_size = size};
    its.uc_link = &ours;
    makecontext(&its, use_in_fibre, 0);
    SHOW(swapcontext(&ours, &its));
}
#else
static void old_conditions(void)
{
}
static void fibre(void)
{
}
#endif

static void on_alarm(int number)
{
    (void)number;
    use(&in_handler);
    handled++;
}

/* Writes to stderr how often each lock was taken. */
static void handlers(void)
{
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm, .sa_flags = SA_RESTART}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 100}, {0, 100}}, NULL);
    pthread_mutex_t counted = PTHREAD_MUTEX_INITIALIZER;
    long rounds = 0;
    for (; handled < 300; rounds++)
        use(&counted);
    signal(SIGALRM, SIG_IGN);
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    fprintf(stderr, "%ld %d\n", rounds, (int)handled);
}

static void deep(void)
{
    static pthread_mutex_t chain[40];
    for (int i = 0; i < 40; i++)
        CHECK(!pthread_mutex_lock(&chain[i]));
    for (int i = 0; i < 40; i++)
        CHECK(!pthread_mutex_unlock(&chain[i]));
}

static void descriptors(void)
{
    for (int fd = 3; fd < 1024; fd++)
        close(fd);
    pthread_spinlock_t spinlock;
    SHOW(pthread_spin_init(&spinlock, PTHREAD_PROCESS_SHARED));
    SHOW(open("/dev/null", O_RDONLY));
}

static void sandbox(void)
{
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_openat, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    CHECK(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    CHECK(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, code}));
    static pthread_spinlock_t sandboxed;
    SHOW(pthread_spin_init(&sandboxed, PTHREAD_PROCESS_SHARED));
    SHOW(pthread_spin_lock(&sandboxed));
    SHOW(pthread_spin_unlock(&sandboxed));
}

int main(void)
{
    SHOW(dlerror() != NULL);
    mutexes(PTHREAD_MUTEX_NORMAL, PTHREAD_MUTEX_STALLED, PTHREAD_PRIO_NONE);
    mutexes(PTHREAD_MUTEX_RECURSIVE, PTHREAD_MUTEX_STALLED, PTHREAD_PRIO_NONE);
    mutexes(PTHREAD_MUTEX_ERRORCHECK, PTHREAD_MUTEX_ROBUST, PTHREAD_PRIO_NONE);
    mutexes(PTHREAD_MUTEX_ERRORCHECK, PTHREAD_MUTEX_STALLED, PTHREAD_PRIO_INHERIT);
    rwlocks();
    cancellation();
    old_conditions();
    fibre();
    handlers();
    deep();
    descriptors();
    sandbox();
    return 0;
}
