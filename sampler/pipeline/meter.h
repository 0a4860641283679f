/* Reads the kernel's running totals for a thread or a process, and gives what they grew by. */
#pragma once

#include "sampler/messages/raw_sample.h"

struct meter {
    struct usage reported, latest; /* totals, with the clock's time as `wall_ns` */
};

int64_t ticks_to_ns(uint64_t ticks);

/* Each updates `latest` with what it can get. */
void meter_read(struct meter *meter, pid_t pid, pid_t tid);
void meter_note_stat(struct meter *meter, const struct proc_stat *stat); /* one just read */
void meter_note_sample(struct meter *meter, const struct raw_sample *raw);
void meter_note_time(struct meter *meter, int64_t now_ns);

/* Returns false the first time, which only sets the starting point. */
bool meter_take(struct meter *meter, struct usage *growth);
