#include "sampler/capture/exposure.h"

#include "base/clock.h"
#include "base/limits.h"
#include "base/text.h"
#include "sampler/calls/calls.h"
#include "sampler/capture/thread.h"
#include "sampler/proc/signals.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <sys/socket.h>

#define SAMPLES_EXPOSED 256 /* after one in such a call */
#define SAMPLES_ON_TRIAL 8  /* of a thread of which nothing is known */
#define MOST_ON_TRIAL 16

#define CHILDREN_INTERVAL (100 * MILLISECOND) /* between looks, until one has been reaped */
#define PARENT_MEMORY (10 * SECOND)
#define FREQUENT_EXITS SECOND /* two children that end within it will be followed by more */
#define FIRST_BACKOFF SECOND
#define LONGEST_BACKOFF (600 * SECOND)
#define BACKOFF_GROWTH 8

#define COMMONLY_IGNORED (SIGNAL_BIT(SIGCHLD) | SIGNAL_BIT(SIGURG) | SIGNAL_BIT(SIGWINCH))
/* What the tracer of a sanitizer leaves unblocked, and what cannot be blocked. */
#define SYNCHRONOUS                                                                         \
    (SIGNAL_BIT(SIGABRT) | SIGNAL_BIT(SIGILL) | SIGNAL_BIT(SIGFPE) | SIGNAL_BIT(SIGSEGV) |  \
     SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGXCPU) | SIGNAL_BIT(SIGXFSZ) | SIGNAL_BIT(SIGKILL) | \
     SIGNAL_BIT(SIGSTOP))
#define SANITIZER_MAPS (UINT64_C(2) << 40) /* bytes at least, which few other programs do */
#define ORDINARY_SIGNALS (SIGNAL_BIT(32) - 1)

void exposure_init(struct process_exposure *exposure)
{
    *exposure = (struct process_exposure){.addressees_cpu = -1};
}

void exposure_deinit(struct process_exposure *exposure)
{
    table_deinit(&exposure->exposed);
}

/* Without CONFIG_PROC_CHILDREN, any thread may be the parent of those that the process reaps. */
static bool has_children(struct sampled_thread *thread)
{
    struct thread_exposure *own = &thread->exposure;
    int64_t now = clock_now(), reaped_ns = thread->process->exposure.child_reaped_ns;
    bool reaping = reaped_ns && now - reaped_ns < FREQUENT_EXITS;
    if (reaped_ns || now - own->children_read_ns > CHILDREN_INTERVAL) {
        char text[16];
        bool listed = proc_read(thread->process->pid, thread->tid, "children", text, sizeof text);
        own->children_read_ns = now;
        if (listed ? text[0] : reaping)
            own->had_children_ns = now;
    }
    return own->had_children_ns && now - own->had_children_ns < PARENT_MEMORY;
}

/* Its youngest child, told by its mask, which attaches as soon as this thread lets it. */
static bool has_started_tracer(const struct raw_sample *raw)
{
    pid_list children = {0};
    proc_add_children(raw->pid, raw->tid, &children);
    pid_t youngest = children.count ? children.items[children.count - 1] : 0;
    VECTOR_DEINIT(&children);
    struct proc_stat stat;
    return youngest && proc_read_stat(youngest, youngest, &stat) &&
           (~stat.blocked_signals & ORDINARY_SIGNALS) == SYNCHRONOUS;
}

bool exposure_expects_tracer(struct sampled_thread *thread, const struct raw_sample *raw)
{
    struct process_exposure *exposure = &thread->process->exposure;
    if (!exposure->expects_tracer && raw->stat.mapped_bytes > SANITIZER_MAPS &&
        has_started_tracer(raw))
        exposure->expects_tracer = true;
    return exposure->expects_tracer;
}

static bool is_another_exposed(const struct sampled_thread *thread)
{
    size_t itself = thread->exposure.samples_left ? 1 : 0;
    return table_count(&thread->process->exposure.exposed) > itself;
}

static bool is_addressee(struct sampled_thread *thread)
{
    return thread->tid == thread->process->pid ||
           (thread->process->exposure.discards_sigchld && has_children(thread));
}

bool exposure_forbids_waking(struct sampled_thread *thread)
{
    return is_another_exposed(thread) &&
           (thread->process->exposure.addressee_runs || is_addressee(thread));
}

unsigned exposure_roles(struct sampled_thread *thread)
{
    struct process_exposure *exposure = &thread->process->exposure;
    unsigned roles = thread->exposure.samples_left ? ROLE_GUARDED : 0;
    if (is_another_exposed(thread) && is_addressee(thread)) {
        roles |= ROLE_ADDRESSEE;
        exposure->addressee_runs = true;
        if (!exposure->spares_addressees)
            atomic_compare_exchange_strong(&exposure->addressees_cpu, &(int){-1}, thread->read.cpu);
    }
    return roles;
}

int exposure_choose_cpu(const struct sampled_thread *thread, unsigned roles, int its_cpu)
{
    int cpu = roles ? thread->process->exposure.addressees_cpu : -1;
    return cpu >= 0 ? cpu : its_cpu;
}

enum guarding exposure_guard_others(const struct sampled_thread *thread, struct tracer *tracer)
{
    const struct process_exposure *exposure = &thread->process->exposure;
    if (exposure->spares_addressees)
        return UNGUARDED;
    TABLE_FOR_EACH (void, entry, &exposure->exposed) {
        pid_t tid = *(const pid_t *)table_key(entry);
        int failure = tid == thread->tid ? 0 : tracer_guard(tracer, thread->process->pid, tid);
        if (failure == EBUSY && !continuation_find(tid, &(struct continued_call){0}))
            return GUARDS_BUSY;
        /* One that is exiting refuses too, as does a process that cannot be interrupted at all. */
        if (failure && failure != ESRCH && failure != EPERM)
            return UNGUARDED;
    }
    return GUARDED;
}

/* Without a timeout, a wait on a socket that has moved nothing is restarted by the kernel. */
static bool may_have_timeout(struct thread_exposure *own, const struct raw_sample *raw,
                             const char *link)
{
    uint64_t inode = strtoull(link + sizeof "socket:[" - 1, NULL, 10);
    if (inode == own->untimed_socket)
        return false;
    struct file_options options = target_file_options(
        &(struct target_file){raw->pid, raw->tid, (int)raw->call.arguments[0], FILE_SOCKET, inode});
    if (!options.known || options.receive_timeout_ns || options.send_timeout_ns ||
        options.least_read > 1)
        return true;
    own->untimed_socket = inode;
    return false;
}

static bool can_be_cut(struct thread_exposure *own, const struct raw_sample *raw)
{
    struct system_call call = raw->call;
    call.number = raw_sample_call_number(raw);
    const struct call_nature *nature = call_nature(call.number);
    const struct transfer_form *form = transfer_form(call.number);
    const char *link = raw_sample_attachment(raw, ATTACHMENT_DESCRIPTOR);
    if (raw->stop.repair != REPAIR_NOT_NEEDED)
        return true;
    if ((nature->traits & (CALL_REPEATABLE | CALL_ON_DESCRIPTOR)) == CALL_REPEATABLE)
        return nature->timeout != TIMEOUT_MILLISECONDS || (int)call.arguments[nature->timeout_at];
    if (raw->listed_state != STATE_SLEEPING)
        return false;
    if (call.number == SYS_ioctl || call.number == SYS_io_pgetevents || form->sends ||
        form->buffers == BUFFERS_MESSAGES || (transfer_flags(&call) & MSG_WAITALL))
        return true;
    return link && text_starts_with(link, "socket:[") && may_have_timeout(own, raw, link);
}

static void set_samples_left(struct sampled_thread *thread, unsigned samples)
{
    struct table *exposed = &thread->process->exposure.exposed;
    if (samples && !thread->exposure.samples_left)
        table_get(exposed, &thread->tid, sizeof thread->tid, 0, NULL);
    else if (!samples && thread->exposure.samples_left)
        table_remove(exposed, table_find(exposed, &thread->tid, sizeof thread->tid));
    thread->exposure.samples_left = samples;
}

static void spare_until(struct process_exposure *exposure, int64_t until_ns)
{
    if (until_ns > exposure->spare_until_ns)
        exposure->spare_until_ns = until_ns;
}

static void note_stat(struct sampled_thread *thread, const struct raw_sample *raw)
{
    struct process_exposure *exposure = &thread->process->exposure;
    /* One that is running may only be passing through pthread_create. */
    if (raw_sample_is_blocked(raw))
        thread->exposure.blocks_signals = !(COMMONLY_IGNORED & ~raw->stat.blocked_signals);
    exposure->discards_sigchld = !(raw->stat.signals_with_action & SIGNAL_BIT(SIGCHLD));
    if (raw->stat.children_faults <= exposure->children_faults)
        return;
    if (exposure->discards_sigchld && raw->time_ns - exposure->child_reaped_ns < FREQUENT_EXITS)
        spare_until(exposure, raw->time_ns + FREQUENT_EXITS);
    exposure->children_faults = raw->stat.children_faults;
    exposure->child_reaped_ns = raw->time_ns;
}

void exposure_note_sample(struct sampled_thread *thread, const struct raw_sample *raw)
{
    struct thread_exposure *own = &thread->exposure;
    if (raw->stat.state)
        note_stat(thread, raw);
    if (own->blocks_signals || raw->stat.kernel_worker)
        set_samples_left(thread, 0);
    else if (table_count(&thread->process->threads) > 1 && can_be_cut(own, raw))
        set_samples_left(thread, SAMPLES_EXPOSED);
    else if (own->samples_left)
        set_samples_left(thread, own->samples_left - 1);
}

void exposure_note_unknown(struct sampled_thread *thread)
{
    if (thread->tid == thread->process->pid)
        thread->process->exposure.addressee_runs = true;
    if (table_count(&thread->process->exposure.exposed) < MOST_ON_TRIAL)
        set_samples_left(thread, SAMPLES_ON_TRIAL);
}

void exposure_note_exit(struct sampled_thread *thread)
{
    set_samples_left(thread, 0);
}

/* The backoff grows for as long as the next signal comes soon after it has ended. */
static void back_off(struct process_exposure *exposure, int64_t signalled_ns)
{
    int64_t longer = exposure->backoff_ns * BACKOFF_GROWTH;
    if (signalled_ns < exposure->signalled_ns + exposure->backoff_ns)
        return;
    bool soon = signalled_ns - exposure->signalled_ns < 2 * exposure->backoff_ns;
    exposure->backoff_ns = !soon                      ? FIRST_BACKOFF
                           : longer < LONGEST_BACKOFF ? longer
                                                      : LONGEST_BACKOFF;
    exposure->signalled_ns = signalled_ns;
    spare_until(exposure, signalled_ns + exposure->backoff_ns);
}

void exposure_settle(struct sampled_process *process)
{
    struct process_exposure *exposure = &process->exposure;
    exposure->addressees_cpu = -1;
    exposure->expects_tracer = false;
    if (!table_count(&exposure->exposed))
        return;
    int64_t signalled_ns = tracers_take_ignored_signal(process->pid);
    if (signalled_ns)
        back_off(exposure, signalled_ns);
    exposure->spares_addressees =
        clock_now() < exposure->spare_until_ns || table_count(&exposure->exposed) > LIMIT_HELD;
}
