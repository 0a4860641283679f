/*
 * The facts that a run yields: the one contract between the sampler and the aggregator.
 *
 * A shot is one look at every thread; a sample is one thread in one shot; a run is one unbroken
 * series of shots on one host. Nothing here is classified. Every string has been through
 * text_clean, and NULL means unknown.
 *
 * The producer owns every object. Modules, frames and descriptors never change, last until the run
 * ends, and have ids that count from 0 within the run, so a consumer can keep what it works out
 * about them in an array. Threads and processes last until their own end event; each has a `slot`,
 * a small number that is given out again after that. A stack lasts only while it is some thread's
 * latest or a descriptor's origin; after that its id may go to another, with another `serial`.
 */
#pragma once

#include "base/lock.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum stop_mode {
    STOP_RUNNING,
    STOP_ALL,
    STOP_NONE,
};

/* What the threads that take shots could ask of the scheduler, to get their CPUs at once. */
enum priority {
    PRIORITY_ORDINARY,
    PRIORITY_SHORT_SLICE, /* needs no privilege, and Linux 6.12 */
    PRIORITY_REALTIME,
};

struct run {
    const char *id; /* random: tells a recording given twice from two recordings */
    const char *host;
    const char *boot_id; /* with a pid and its start, names one process for ever */
    const char *kernel;
    const char *architecture;
    const char *version; /* of the stackshot that sampled */
    int64_t start_unix_ns;
    double rate; /* shots a second, as asked for */
    enum stop_mode stop;
    enum priority priority;
    bool dumped;    /* read from a debugger's dumps: no time is known, and weights are all alike */
    unsigned cores; /* how many core files its one shot is of; `dumped` is set too */
    unsigned cpus;  /* that the sampler may use */
    bool children;  /* descendants were sampled too */
    int64_t boot_unix_ns; /* from which processes' start_ticks count, or 0 */
};

#define NO_RANK (-1)

/* As it was when first seen. All but the last are known only of a process that has a rank. */
enum process_flag {
    PROCESS_MPI = 1 << 0,       /* it has an MPI library mapped, or its program names MPI_Init */
    PROCESS_UNDER_MPI = 1 << 1, /* so does an ancestor, from which it inherited the rank */
    PROCESS_ELASTIC = 1 << 2,   /* its rank is torchrun's, whose agent is the first without this */
    PROCESS_RANK_LOST = 1 << 3, /* it has overwritten its environment, and no copy was found */
};

enum signal_origin {
    SIGNAL_UNKNOWN,
    SIGNAL_FAULT,  /* of an instruction, at `address` */
    SIGNAL_RAISED, /* by the process itself */
    SIGNAL_SENT,   /* by `sender`, so that the thread is only the one that happened to take it */
    SIGNAL_KERNEL, /* for another reason, such as a limit or an address that cannot exist */
};

/* The signal that a process died of, as its core file has it. */
struct fatal_signal {
    int32_t number; /* 0 for none */
    int32_t code;   /* si_code */
    int32_t tid, sender;
    enum signal_origin origin;
    bool stack_overflow;
    uint64_t address;
};

/* One program in one process: after execve the same pid goes on as another of these. */
struct process {
    uint32_t slot;
    int32_t pid, parent;
    int32_t rank;         /* in its environment, which wrappers and helpers share; or NO_RANK */
    uint64_t start_ticks; /* since boot */
    const char *name;     /* in full, where the kernel's 15 bytes cut it; never NULL */
    const char *executable;
    const char *job;
    int32_t ranks;   /* how many were launched with it, or 0 */
    uint32_t launch; /* the same for those, on every host; or 0 */
    unsigned flags;  /* enum process_flag */
    struct fatal_signal signal;
};

struct thread {
    uint32_t slot;
    const struct process *process;
    int32_t tid;
    uint32_t renames; /* goes up when the name changes */
    const char *name; /* never NULL; the one member that can change, so copy it */
};

struct module {
    uint32_t id;
    const char *path;         /* as the target sees it, or a label such as [vdso]; never NULL */
    const char *name;         /* the path's last part; never NULL */
    const char *build_id;     /* hexadecimal */
    int64_t modified_unix_ns; /* of a binary's file, or 0 */
};

enum frame_flag {
    FRAME_INLINE = 1 << 0,    /* inlined into the next frame, whose address it shares */
    FRAME_NAMELESS = 1 << 1,  /* no symbol covers it: `function` is module+0xSTART */
    FRAME_SIGNAL = 1 << 2,    /* the trampoline under a signal handler */
    FRAME_INFERRED = 1 << 3,  /* its caller was found through an inferred frame pointer */
    FRAME_PAUSE = 1 << 4,     /* a leaf in a spin: around the processor's hint, or on a flag */
    FRAME_COROUTINE = 1 << 8, /* a script's: while it runs, its event loop stands still */
};

/* Stands for any run of frames in a JIT's code that have no names. */
#define FUNCTION_GENERATED "[generated code]"

/* All but the first are scripts: an interpreter runs them, and they have no address. */
enum language {
    LANGUAGE_NATIVE,
    LANGUAGE_PYTHON,
    LANGUAGE_JAVA, /* only in dumps */
};

static inline const char *language_name(enum language language)
{
    return language == LANGUAGE_PYTHON ? "python" : language == LANGUAGE_JAVA ? "java" : "native";
}

/* Stands beneath the script frame that set off a collection. */
#define FUNCTION_COLLECTING "[garbage collection]"

struct frame {
    uint32_t id;
    const struct module *module; /* NULL outside any mapping */
    uint64_t address;            /* as linked: the PC of a leaf, else the return address */
    const char *function;        /* demangled, without parameters; never NULL */
    const char *file;
    uint32_t line; /* 0 if unknown */
    /* What the call before the return address names, even if that function left by a tail call. */
    const char *callee;
    unsigned flags;         /* enum frame_flag */
    enum language language; /* a script's module is its source file */
};

/* Why a walk ended. All but the first mean that callers are missing. */
enum stack_end {
    STACK_ROOT,
    STACK_NO_UNWIND_INFO,   /* code without tables, such as a JIT's */
    STACK_UNKNOWN_REGISTER, /* read from outside, and the frame pointer could not be inferred */
    STACK_COPY_SHORT,       /* the callers lie beyond the bytes that were copied */
    STACK_TOO_DEEP,
    STACK_CORRUPT,      /* a loop, or a return address that is no code */
    STACK_CODE_CHANGED, /* the code was unmapped or replaced around the shot */
    STACK_UNFINISHED,   /* a dump stops short of the root */
    STACK_ABRIDGED,     /* only in reports: its callers were left out, to bound memory */
};

struct stack {
    uint32_t id;
    enum stack_end end;
    uint32_t depth;                    /* at least 1 */
    const struct frame *const *frames; /* leaf first */
    uint64_t serial;                   /* tells apart the stacks that have had this id */
};

enum descriptor_kind {
    DESCRIPTOR_OTHER,
    DESCRIPTOR_FILE,
    DESCRIPTOR_DEVICE,
    DESCRIPTOR_TERMINAL,
    DESCRIPTOR_PIPE,
    DESCRIPTOR_SOCKET,
    DESCRIPTOR_EVENT, /* eventfd, timerfd, signalfd, inotify, epoll and the like */
};

/* Why the stack that made a descriptor is not known. */
enum origin_gap {
    ORIGIN_NO_GAP,     /* it is known, or was not asked for */
    ORIGIN_UNSEEN,     /* inherited through exec, received, or made behind the C library's back */
    ORIGIN_NOT_LOADED, /* the process lacks the library that notes origins */
    ORIGIN_SANDBOXED,  /* the library stood down, since its calls might have been forbidden */
    ORIGIN_PAST_LIMIT,
};

/* One open file may have several of these in turn, as more becomes known about it. */
struct descriptor {
    uint32_t id;
    enum descriptor_kind kind;
    const char *name; /* a path, or what the kernel calls it; never NULL */
    int32_t number;   /* -1 if it stands for all of its kind */

    bool listener;
    const char *protocol;       /* of a socket: tcp, udp, unix, netlink... */
    const char *local, *remote; /* ADDRESS:PORT, or a unix socket's path */

    /* A process of this host that holds the other end, if `peer_pid` is not 0. */
    int32_t peer_pid, peer_rank;
    const char *peer_name;
    bool peer_shared; /* others hold it too */

    enum origin_gap origin_gap;
    const struct stack *origin;
};

/* What a poll, select or epoll call watches. It lasts, and has an id, as a descriptor does. */
struct watched_set {
    uint32_t id;
    uint32_t total; /* how many it watches, of which `count` are described */
    uint32_t count;
    const struct descriptor *const *descriptors;
};

enum thread_state {
    STATE_RUNNING,  /* on a CPU, or waiting for one */
    STATE_SLEEPING, /* blocked, and a signal would wake it */
    STATE_DISK,     /* blocked, and a signal would not */
    STATE_STOPPED,  /* by a signal or a debugger */
    STATE_UNREADABLE,
};

enum sample_flag {
    /* In the kernel. Without a `syscall`, a blocked thread is in a page fault, and a running one
     * is in a call that could not be identified. */
    SAMPLE_IN_KERNEL = 1 << 0,
    SAMPLE_QUEUED = 1 << 1,      /* known to have been waiting for a CPU; if asleep, woken */
    SAMPLE_INTERRUPTED = 1 << 2, /* stopped with ptrace for the copy */
    SAMPLE_REMOTE = 1 << 3,      /* interrupted in full flight, which favours short syscalls */
    SAMPLE_PERF = 1 << 4,        /* the stack is the thread's latest perf sample */
    SAMPLE_WOULD_NOT_STOP = 1 << 5,
    SAMPLE_CALL_RESTARTED = 1 << 6, /* the interrupt broke into a call, which was repaired */
    SAMPLE_CALL_CUT = 1 << 7,       /* the interrupt may have changed a call, beyond repair */
    SAMPLE_MODE_UNKNOWN = 1 << 8,   /* whether it was in user code or the kernel is not known */
    SAMPLE_FAULT = 1 << 9,          /* running, and in the kernel for a page fault */
    SAMPLE_CALL_UNSEEN = 1 << 10,   /* it may have been in a call of which nothing was seen */
    /* With either of these, the other facts may be those of an earlier sample, as a guess. */
    SAMPLE_WAIT_UNSEEN = 1 << 11, /* it may have been in a wait that was over before it was read */
    SAMPLE_WORK_UNSEEN = 1 << 12, /* it was running, and had begun a wait before it was read */
    SAMPLE_STATE_UNSEEN = SAMPLE_WAIT_UNSEEN | SAMPLE_WORK_UNSEEN,
    SAMPLE_BUSY_LOOP = 1 << 13,     /* in a short loop that only another thread can end */
    SAMPLE_SCRIPT_UNREAD = 1 << 16, /* it was running a script, whose frames are not in its stack */
};

#define TIMEOUT_NONE (-1)    /* waits for ever, or the call has no timeout */
#define TIMEOUT_UNKNOWN (-2) /* has one, which is absolute or could not be read */
#define SYSCALL_ARGUMENTS 6
#define NO_PHASE "[none]"      /* what reports call a phase of NULL */
#define OTHER_PHASES "[other]" /* past LIMIT_PHASES */

struct sample {
    const struct thread *thread;
    /* All that follows is as in this thread's previous sample. A shortcut: it may be left false. */
    bool repeated;
    enum thread_state state;
    unsigned flags; /* enum sample_flag */
    int32_t cpu;    /* where it last ran, or -1 */
    const struct stack *stack;
    const char *syscall;                   /* the kernel's name for it; lasts until the run ends */
    uint64_t arguments[SYSCALL_ARGUMENTS]; /* those of no use to a report are 0 */
    int64_t timeout_ns;
    const struct descriptor *descriptor; /* that the call works on */
    const struct watched_set *watch;
    const char *wchan; /* of STATE_DISK and SAMPLE_WOULD_NOT_STOP; lasts until the run ends */
    /* Of a waiting rank: a 16-bit digest of the variables of the wait's callers; or 0. */
    uint32_t callers;
    uint32_t sleep_ms; /* the most that is left of a rank's sleep or timed futex wait; or 0 */
    struct lock_use lock;
    const char *phase; /* that its process had named, or NULL; lasts until the run ends */
};

/* What a watched address holds from the next shot on, until another reading of it. */
struct reading {
    const struct process *process;
    uint64_t address;
    struct lock_state lock; /* LOCK_OPAQUE once it is not watched, or no lock, any more */
};

struct shot {
    int64_t time_ns;   /* since the run began */
    int64_t weight_ns; /* the time that it stands for: the period, which can change in a run */
    int64_t pause_ns;  /* how long it kept the target's running threads from running */
    bool late;         /* some CPU was looked at well after the instant */
    uint32_t missed;   /* instants since the previous shot at which none could be taken */
    size_t count;
    const struct sample *const *samples; /* one for each live thread */
};

/*
 * The kernel's own accounting since the previous such event, for one thread or, when `thread` is
 * NULL, for a whole process, its ended threads included. A process has only the first six times.
 */
struct usage {
    const struct process *process;
    const struct thread *thread;
    int64_t wall_ns;
    int64_t user_ns, system_ns;               /* split by the kernel's tick, so coarse */
    int64_t children_ns;                      /* CPU time of children that it has waited for */
    int64_t unseen_user_ns, unseen_system_ns; /* what no child's own usage has of that */
    int64_t cpu_ns, queued_ns;                /* on a CPU and waiting for one: exact */
    uint64_t voluntary_switches, involuntary_switches, migrations, minor_faults, major_faults;
};

enum end_reason {
    END_DONE, /* the shots, time or precision asked for */
    END_TARGET_EXITED,
    END_INTERRUPTED,
    END_TORN, /* a recording without its end record */
};

struct run_end {
    enum end_reason reason;
    int64_t duration_ns;
};
