/* Lends one thread the file permissions of a target's user, so that root opens no more than they.
 */
#pragma once

#include <linux/capability.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>
#include <sys/types.h>

enum {
    CREDENTIALS_GROUPS = 256 /* any more are left out */
};

struct credentials {
    uid_t uid;
    gid_t gid;
    uint64_t capabilities; /* effective */
    uint32_t group_count;
    gid_t groups[CREDENTIALS_GROUPS];
};

/* From the text of /proc/PID/status. A set-uid-root program counts as the user who started it. */
bool credentials_parse(const char *status, struct credentials *user);
/* For a target that ended before it could be asked: nobody if we are root, and else ourselves. */
void credentials_init_unknown(struct credentials *user);
/* By the mode bits alone. `wanted` is S_IROTH or S_IXOTH. */
bool credentials_permit(const struct credentials *user, const struct stat *file, mode_t wanted);

/* What credentials_restore puts back. */
struct saved_credentials {
    bool changed;
    int group_count;
    gid_t *groups;
    struct __user_cap_data_struct capabilities[_LINUX_CAPABILITY_U32S_3];
    int death_signal;
    pid_t parent;
};

/* False if the kernel will not check as that user, for want of CAP_SETUID. Restore either way. */
bool credentials_assume(const struct credentials *user, struct saved_credentials *saved);
/* Keeps errno. */
void credentials_restore(struct saved_credentials *saved);
