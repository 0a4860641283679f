/* Decides which new processes descend from those of a run, so that a shot can take them in. */
#pragma once

#include "base/table.h"
#include "sampler/proc/births.h"

/* A process of the run, as far as its descendants need to know it. */
struct family_member {
    pid_t pid;
    uint64_t start_ticks;
    pid_t root; /* the ancestor that was asked for, which may be itself */
};

struct descendant {
    struct family_member member;
    struct proc_stat stat;
};

typedef VECTOR(struct descendant) descendant_list;

struct family {
    bool followed;
    pid_t excluded; /* stackshot's main process, which may well descend from a target */
    pid_t reaper;   /* stackshot's launcher, which gets the command's orphans; or 0 */
    struct family_member command;
    struct table members; /* by pid */
    struct birth_watch births;
    pid_list born;
    int64_t listing_due_ns;
};

/* Unless `followed`, it only keeps its members. */
void family_init(struct family *family, bool followed, pid_t excluded, pid_t reaper);
void family_deinit(struct family *family);

/* Returns false if it is a member already. `launched` is for the command that stackshot runs. */
bool family_add(struct family *family, struct family_member member, bool launched);
void family_remove(struct family *family, pid_t pid);

/* Each of these appends the descendants that were no members yet, and makes them members. */

/* Costs one read if nothing has been born, and so suits every shot. */
void family_find_new(struct family *family, descendant_list *found);
/* Lists /proc, at once for the first call and then now and again, for any that were missed. */
void family_find_rest(struct family *family, descendant_list *found);
