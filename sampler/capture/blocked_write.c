#include "sampler/capture/blocked_write.h"

#include "sampler/calls/buffers.h"
#include "sampler/calls/calls.h"
#include "sampler/capture/copy.h"
#include "sampler/capture/thread.h"

#include <limits.h>

static bool read_writes(const struct raw_sample *raw, uint64_t *writes)
{
    char text[256];
    return proc_read(raw->pid, raw->tid, "io", text, sizeof text) &&
           parse_field(text, "syscw", 10, writes);
}

void blocked_write_note(struct blocked_write *write, const struct raw_sample *blocked,
                        const struct proc_syscall *syscall)
{
    write->syscall = *syscall;
    write->under_way = blocked->listed_state != STATE_STOPPED &&
                       (call_nature(syscall->call.number)->traits & CALL_COUNTED) &&
                       transfer_size(&syscall->call, blocked->tid) > PIPE_BUF &&
                       read_writes(blocked, &write->writes);
}

bool blocked_write_complete(struct sampled_thread *thread, struct raw_sample *draft)
{
    struct blocked_write *write = &thread->blocked_write;
    if (!write->under_way)
        return false;
    draft->call = write->syscall.call;
    registers_set(&draft->registers, REGISTER_SP, write->syscall.sp);
    registers_set(&draft->registers, REGISTER_PC, write->syscall.pc);
    copy_thread(thread, draft);
    /* Asked after the copy, which it thereby vouches for. */
    uint64_t writes;
    write->under_way = read_writes(draft, &writes) && writes == write->writes;
    if (!write->under_way)
        raw_sample_forget_copy(draft);
    return write->under_way;
}
