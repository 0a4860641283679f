#include "aggregate/dumps/calls.h"

#include "aggregate/dumps/names.h"
#include "base/clock.h"
#include "base/text.h"

#include <ctype.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <string.h>

/* The most nameless frames that lie between a function of the C library and its system call. */
#define HIDDEN_FRAMES 3

enum behaviour {
    WORKS,
    WAITS,
    POLLS, /* waits for `timeout`, in milliseconds or behind a pointer */
    FUTEX_WAITS,
    FUTEX_WAKES,
    CONTENDS, /* has a fast path, so it waits for a futex only in a function that it calls */
    COMPUTES,
};

/* Names have spaces around them. A call without a name here has that of its function. */
static const struct call {
    enum behaviour behaviour;
    const char *syscall, *functions;
} calls[] = {
    {WORKS, NULL,
     " write writev pread64 pwrite64 preadv pwritev sendto sendmsg sendmmsg connect openat "
     "close fsync fdatasync msync fallocate ftruncate ioctl mmap munmap mprotect madvise brk "
     "sched_yield getppid getpid getrusage lseek unlink rename sendfile epoll_ctl fcntl "
     "process_vm_readv process_vm_writev io_submit "},
    {WORKS, "pread64", " pread "},
    {WORKS, "pwrite64", " pwrite "},
    {WORKS, "sendto", " send "},
    {WORKS, "openat", " open open64 openat64 "},
    {WORKS, "mmap", " mmap64 "},
    {WORKS, "lseek", " lseek64 "},
    {WORKS, "fcntl", " fcntl64 "},
    {WAITS, NULL,
     " read readv recvfrom recvmsg recvmmsg accept accept4 nanosleep clock_nanosleep pause "
     "wait4 waitid flock semop semtimedop msgrcv mq_timedreceive io_getevents "},
    {WAITS, "recvfrom", " recv "},
    {WAITS, "wait4", " wait waitpid "},
    {WAITS, "nanosleep", " sleep usleep "},
    {WAITS, "rt_sigtimedwait", " sigwait sigwaitinfo sigtimedwait do_sigwait "},
    {WAITS, "rt_sigsuspend", " sigsuspend "},
    {POLLS, NULL, " poll ppoll select epoll_wait epoll_pwait epoll_pwait2 "},
    {POLLS, "pselect6", " pselect "},
    {FUTEX_WAITS, "futex",
     " pthread_cond_wait pthread_cond_timedwait pthread_cond_clockwait pthread_join "
     "pthread_barrier_wait sem_wait sem_timedwait "},
    {CONTENDS, "futex",
     " pthread_mutex_lock pthread_mutex_timedlock pthread_mutex_clocklock "
     "pthread_rwlock_rdlock pthread_rwlock_wrlock "},
    {COMPUTES, NULL,
     " malloc calloc realloc free pthread_mutex_unlock pthread_mutex_trylock "
     "pthread_rwlock_unlock pthread_cond_signal pthread_cond_broadcast pthread_spin_lock "
     "clock_gettime clone "},
};

/* glibc's own functions around the futex call, which keep their names. */
static const struct call futex_waits = {
    FUTEX_WAITS, "futex",
    " lll_lock_wait lll_lock_wait_private lll_timedlock_wait lll_clocklock_wait "
    "lll_robust_lock_wait "
    "futex_wait futex_wait_simple futex_wait_cancelable futex_abstimed_wait futex_abstimed_wait64 "
    "futex_abstimed_wait_cancelable futex_abstimed_wait_cancelable64 futex_abstimed_wait_common "
    "futex_abstimed_wait_common64 futex_reltimed_wait_cancelable futex_lock_pi64 do_futex_wait "
    "pthread_clockjoin_ex pthread_timedjoin_ex "};
static const struct call futex_wakes = {FUTEX_WAKES, "futex",
                                        " lll_lock_wake lll_lock_wake_private lll_unlock_wake "
                                        "lll_unlock_wake_private futex_wake "};
/* py-spy has no names for the C library's functions between these and the futex. */
static const char python_waits[] =
    " PyThread_acquire_lock_timed PySemaphore_Wait PyParkingLot_Park "
    "PyMutex_LockTimed ";
/* These make any call on behalf of their callers. */
static const char syscall_stubs[] =
    " syscall_cancel_arch internal_syscall_cancel syscall_cancel "
    "kernel_vsyscall syscall_cp_c syscall_cp_asm cp_end sccp syscall ";

static const char *without_prefix(const char *name)
{
    const char *bare = name + strspn(name, "_");
    if (bare != name)
        scan_text(&bare, "libc_");
    return bare;
}

static bool is_listed(const char *list, const char *name, size_t length)
{
    for (const char *at = list; length && (at = memmem(at, strlen(at), name, length)); at++)
        if (at > list && at[-1] == ' ' && at[length] == ' ')
            return true;
    return false;
}

static const struct call *find_call(const char *name, size_t length)
{
    for (size_t i = 0; i < ARRAY_LENGTH(calls); i++)
        if (is_listed(calls[i].functions, name, length))
            return &calls[i];
    return NULL;
}

const char *call_public_name(const char *name)
{
    const char *bare = without_prefix(name);
    return text_starts_with(name, "__") && find_call(bare, strlen(bare)) ? bare : name;
}

static bool is_in(const struct printed_frame *frame, const char *library)
{
    return frame->module && text_starts_with(text_base_name(frame->module), library);
}

/* Of a nameless frame. gdb names the library of every frame that is in one. */
static bool may_be_system(const struct printed_frame *frame)
{
    return (!frame->module && !frame->by_gdb) || is_in(frame, "libc.so") ||
           is_in(frame, "libc-2") || is_in(frame, "libpthread") || is_in(frame, "ld-musl");
}

/* Some tools give only a file's base name, which in glibc is mostly that of its function. */
static bool is_named_after_call(const struct printed_frame *frame)
{
    size_t stem = strcspn(frame->file, ".");
    return !strchr(frame->file, '/') &&
           (text_starts_with(frame->file, "syscall-template") ||
            (find_call(frame->file, stem) && !(frame->arguments && *frame->arguments)));
}

/* A program can have a `read` or a `wait` of its own. */
static bool is_programs_own(const struct printed_frame *frame)
{
    if (frame->module && may_be_system(frame))
        return false;
    return frame->file && frame->function[0] != '_' && !strstr(frame->file, "sysdeps/") &&
           !strstr(frame->file, "nptl/") && !strstr(frame->file, "futex") &&
           !text_starts_with(frame->function, "pthread_") && !is_named_after_call(frame);
}

static bool argument_number(const struct printed_frame *frame, const char *name, int64_t *number,
                            const char **rest)
{
    const char *text = printed_frame_argument(frame, name);
    if (!text || !isdigit((unsigned char)text[*text == '-']))
        return false;
    *number = strtoll(text, (char **)rest, 0);
    return true;
}

static int64_t timeout_of(const struct printed_frame *frame, const char *syscall)
{
    bool by_value = !strcmp(syscall, "poll") || !strcmp(syscall, "epoll_wait") ||
                    !strcmp(syscall, "epoll_pwait");
    int64_t value;
    if (!argument_number(frame, "timeout", &value, NULL) || value > INT32_MAX)
        return TIMEOUT_UNKNOWN;
    if (by_value)
        return value < 0 ? TIMEOUT_NONE : value * MILLISECOND;
    return value ? TIMEOUT_UNKNOWN : TIMEOUT_NONE;
}

/* gdb prints "futex_word=0x4040 <cabinet>". */
static char *find_lock(const printed_frames *frames, struct sample *sample)
{
    static const char *const names[] = {"futex_word", "futex"};
    for (size_t i = 0; i < frames->count && i <= HIDDEN_FRAMES; i++) {
        for (size_t n = 0; n < ARRAY_LENGTH(names); n++) {
            int64_t address;
            const char *rest;
            if (!argument_number(&frames->items[i], names[n], &address, &rest) || address <= 0)
                continue;
            sample->lock.offset = sample->lock.address = sample->arguments[0] = (uint64_t)address;
            const char *end = text_starts_with(rest, " <") ? name_step(rest + 1) : NULL;
            return end ? xstrndup(rest + 2, (size_t)(end - rest - 3)) : NULL;
        }
    }
    return NULL;
}

static void describe(const struct call *call, const struct printed_frame *frame, const char *name,
                     struct table *strings, struct sample *sample)
{
    sample->syscall = call->syscall ? call->syscall : table_intern(strings, name);
    sample->flags = SAMPLE_IN_KERNEL;
    bool waits = call->behaviour != WORKS && call->behaviour != FUTEX_WAKES;
    if (call->behaviour == POLLS)
        sample->timeout_ns = timeout_of(frame, sample->syscall);
    else if (waits)
        sample->timeout_ns = TIMEOUT_UNKNOWN;
    int64_t command;
    if (!strcmp(sample->syscall, "fcntl") && argument_number(frame, "cmd", &command, NULL))
        waits = command == F_SETLKW || command == F_OFD_SETLKW;
    if (!strcmp(sample->syscall, "futex"))
        sample->arguments[1] = waits ? FUTEX_WAIT : FUTEX_WAKE;
    sample->state = waits && sample->timeout_ns ? STATE_SLEEPING : STATE_RUNNING;
}

/* `beneath`: the leaf is a nameless frame or a system call stub that this frame called. */
static bool try_frame(const struct printed_frame *frame, bool beneath, struct table *strings,
                      struct sample *sample)
{
    AUTO_FREE char *name = xstrdup(without_prefix(frame->function));
    if (text_ends_with(name, "_nocancel"))
        name[strlen(name) - strlen("_nocancel")] = '\0';
    size_t length = strlen(name);
    const struct call *call = NULL;
    if (is_listed(futex_waits.functions, name, length) ||
        (beneath && is_listed(python_waits, name, length)))
        call = &futex_waits;
    else if (is_listed(futex_wakes.functions, name, length))
        call = &futex_wakes;
    else if (beneath && (strcasestr(name, "futex") || strstr(name, "platform_wait")))
        call = strcasestr(name, "wait")   ? &futex_waits
               : strcasestr(name, "wake") ? &futex_wakes
                                          : NULL;
    else if (!is_programs_own(frame))
        call = find_call(name, length);
    if (!call || call->behaviour == COMPUTES || (call->behaviour == CONTENDS && !beneath))
        return false;
    describe(call, frame, name, strings, sample);
    return true;
}

/* A thread in a native method is RUNNABLE, even if it waits there. */
static void infer_java(const struct printed_frame *leaf, struct table *strings,
                       struct sample *sample)
{
    static const struct {
        const char *pattern, *function;
    } methods[] = {
        {"sun.nio.ch.EPoll*.*ait", "epoll_wait"},
        {"sun.nio.ch.*.poll*", "poll"},
        {"io.netty.channel.epoll.Native.epollWait*", "epoll_wait"},
        {"sun.nio.fs.LinuxWatchService.poll", "poll"},
        {"sun.nio.ch.*.accept*", "accept"},
        {"java.net.*.socketAccept", "accept"},
        {"java.net.*.socketRead0", "recv"},
        {"java.net.*.receive0", "recv"},
        {"sun.nio.ch.SocketDispatcher.read*", "recv"},
        {"sun.nio.ch.*.receive0", "recv"},
        {"java.net.*.socketWrite0", "send"},
        {"java.net.*.socketConnect", "connect"},
        {"sun.nio.ch.*.connect0", "connect"},
        {"sun.nio.ch.*.pread0", "pread"},
        {"sun.nio.ch.*.pwrite0", "pwrite"},
        {"sun.nio.ch.*.read*0", "read"},
        {"sun.nio.ch.*.write*0", "write"},
        {"sun.nio.ch.*.force0", "fsync"},
        {"java.io.FileDescriptor.sync*", "fsync"},
        {"java.io.FileInputStream.read*", "read"},
        {"java.io.RandomAccessFile.read*", "pread"},
        {"java.io.*.write*", "write"},
        {"java.lang.*.waitForProcessExit*", "waitpid"},
        {"java.lang.ref.Reference.waitForReferencePendingList", "pthread_cond_wait"},
    };
    for (size_t i = 0; leaf->in_native_method && i < ARRAY_LENGTH(methods); i++) {
        const char *name = methods[i].function;
        if (text_matches(methods[i].pattern, leaf->function)) {
            describe(find_call(name, strlen(name)), leaf, name, strings, sample);
            return;
        }
    }
    sample->flags = leaf->in_native_method ? SAMPLE_MODE_UNKNOWN : 0;
}

char *call_infer(printed_frames *frames, struct table *strings, struct sample *sample)
{
    struct printed_frame *leaf = frames->items;
    if (leaf->language == LANGUAGE_JAVA)
        infer_java(leaf, strings, sample);
    if (leaf->language != LANGUAGE_NATIVE)
        return NULL;
    bool beneath = false, in_stub = false;
    sample->timeout_ns = TIMEOUT_NONE;
    for (size_t i = 0, hidden = 0; i < frames->count; i++) {
        const struct printed_frame *frame = &frames->items[i];
        if (frame->language != LANGUAGE_NATIVE)
            break;
        const char *name = frame->function ? without_prefix(frame->function) : NULL;
        if (name ? is_listed(syscall_stubs, name, strlen(name))
                 : may_be_system(frame) && hidden++ < HIDDEN_FRAMES) {
            beneath = true;
            in_stub |= name && !i;
            continue;
        }
        if (name && try_frame(frame, beneath, strings, sample))
            return strcmp(sample->syscall, "futex") ? NULL : find_lock(frames, sample);
        if (!name || !(frame->flags & FRAME_INLINE))
            break;
    }
    /* libgomp makes its futex calls itself. */
    if (in_stub)
        sample->flags = SAMPLE_IN_KERNEL;
    else if (beneath || (!leaf->function && is_in(leaf, "libgomp")))
        sample->flags = SAMPLE_MODE_UNKNOWN;
    else if (leaf->function &&
             (!strcmp(leaf->function, "pthread_spin_lock") ||
              !strcmp(leaf->function, "_mm_pause") || !strcmp(leaf->function, "cpu_relax")))
        leaf->flags |= FRAME_PAUSE;
    return NULL;
}

const char *call_doubt(const struct sample *sample)
{
    const char *name = sample->syscall;
    if (!name && sample->state == STATE_SLEEPING &&
        sample->stack->frames[0]->language == LANGUAGE_PYTHON)
        return "without --native, py-spy does not show what a thread waits for, so a wait for a "
               "lock "
               "or the GIL counts as idle";
    if (!name)
        return sample->flags & SAMPLE_IN_KERNEL
                   ? "a dump does not show which call syscall() makes, so it counts as work, "
                     "though it may be a wait"
                   : NULL;
    if (sample->timeout_ns == TIMEOUT_UNKNOWN && (strstr(name, "poll") || strstr(name, "select")))
        return "the dump does not show the timeout of a poll, so outside MPI it counts as idle, "
               "though it may be a spin";
    if (!strcmp(name, "read") || !strcmp(name, "readv"))
        return "a dump does not show what is being read, so a read counts as idle, though it may "
               "be from a file";
    return NULL;
}
