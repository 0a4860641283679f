#include "sampler/capture/perf_ring.h"

#include "base/memory.h"
#include "sampler/capture/thread_files.h"
#include "sampler/target/live.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define RING_SIZE (128 << 10)
#define STACK_SIZE (40 << 10)
#define LARGEST_RECORD (STACK_SIZE + 1024)

struct perf_ring {
    int fd;
    struct perf_event_mmap_page *page; /* the ring follows it */
    int64_t period_ns;
    bool sees_kernel;
};

static int open_event(pid_t tid, int64_t period_ns, bool with_kernel)
{
    /* Written backwards into a read-only ring, the newest sample is always at the head. */
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof attributes,
        .config = PERF_COUNT_SW_TASK_CLOCK,
        .sample_period = (uint64_t)period_ns,
        .sample_type = PERF_SAMPLE_READ | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
        .sample_regs_user = arch.perf_register_mask,
        .sample_stack_user = STACK_SIZE,
        .exclude_kernel = !with_kernel,
        .exclude_hv = 1,
        .write_backward = 1,
        .watermark = 1,
        .wakeup_watermark = RING_SIZE,
    };
    return (int)syscall(SYS_perf_event_open, &attributes, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
}

struct perf_ring *perf_ring_create(pid_t tid, int64_t period_ns)
{
    if (!spare_descriptors_take()) {
        errno = EMFILE;
        return NULL;
    }
    int fd = open_event(tid, period_ns, true);
    bool sees_kernel = fd >= 0;
    if (fd < 0 && (fd = open_event(tid, period_ns, false)) < 0) {
        spare_descriptors_return();
        return NULL;
    }
    void *page = mmap(NULL, arch_page_size() + RING_SIZE, PROT_READ, MAP_SHARED, fd, 0);
    if (page == MAP_FAILED) {
        close(fd);
        spare_descriptors_return();
        errno = ENOMEM; /* its EPERM means that the user's share of locked memory is used up */
        return NULL;
    }
    struct perf_ring *ring = NEW(struct perf_ring);
    *ring = (struct perf_ring){fd, page, period_ns, sees_kernel};
    return ring;
}

void perf_ring_destroy(struct perf_ring *ring)
{
    if (!ring)
        return;
    munmap(ring->page, arch_page_size() + RING_SIZE);
    close(ring->fd);
    spare_descriptors_return();
    free(ring);
}

/* Copies from the ring at `*at`, around its end if need be, and moves on. */
static void take(const struct perf_ring *ring, uint64_t *at, void *out, size_t size)
{
    const uint8_t *data = (const uint8_t *)ring->page + arch_page_size();
    size_t offset = *at % RING_SIZE, first = size < RING_SIZE - offset ? size : RING_SIZE - offset;
    memcpy(out, data + offset, first);
    memcpy((uint8_t *)out + first, data, size - first);
    *at += size;
}

static uint64_t take_number(const struct perf_ring *ring, uint64_t *at)
{
    uint64_t number;
    take(ring, at, &number, sizeof number);
    return number;
}

static uint64_t head_of(const struct perf_ring *ring)
{
    return __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);
}

/* A tick that falls in the kernel leaves no sample, so the newest is more than a period old. */
static bool missed_a_tick(const struct perf_ring *ring, uint64_t sampled_at)
{
    uint64_t now;
    return !ring->sees_kernel && read(ring->fd, &now, sizeof now) == sizeof now &&
           now > sampled_at + (uint64_t)ring->period_ns * 101 / 100;
}

enum perf_reading perf_ring_read(struct perf_ring *ring, struct raw_sample *draft)
{
    uint64_t head = head_of(ring), at = head;
    if (!head)
        return missed_a_tick(ring, 0) ? PERF_KERNEL_UNSEEN : PERF_NOTHING;
    struct perf_event_header header;
    take(ring, &at, &header, sizeof header);
    if (header.type != PERF_RECORD_SAMPLE)
        return PERF_NOTHING;
    if (missed_a_tick(ring, take_number(ring, &at)))
        return PERF_KERNEL_UNSEEN;
    if (take_number(ring, &at) != PERF_SAMPLE_REGS_ABI_64)
        return PERF_NOTHING;
    uint64_t values[64];
    take(ring, &at, values, (size_t)__builtin_popcountll(arch.perf_register_mask) * sizeof *values);
    uint64_t room = take_number(ring, &at), after_stack = at + room;
    uint64_t size = room ? take_number(ring, &after_stack) : 0;
    if (size > STACK_SIZE)
        return PERF_NOTHING;
    take(ring, &at, draft->bytes, size);
    if (head - head_of(ring) > LARGEST_RECORD)
        return PERF_NOTHING; /* a second sample may have begun to overwrite this one */

    bool in_kernel = (header.misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
    struct code_at_pc code = {0};
    target_read(LIVE_TARGET(draft->tid, draft->tid), values[arch.perf_pc] - sizeof code.before,
                &code, sizeof code);
    arch.decode_perf(values, code, in_kernel, &draft->registers, &draft->call);
    draft->pieces[0].address = draft->registers.value[REGISTER_SP];
    draft->pieces[0].size = draft->stack_size = draft->size = (uint32_t)size;
    draft->piece_count = 1;
    return in_kernel ? PERF_KERNEL : PERF_USER;
}
