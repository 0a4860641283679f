#include "sampler/target/credentials.h"

#include "base/memory.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define NOBODY 65534
#define FILE_CAPABILITIES (1U << CAP_DAC_OVERRIDE | 1U << CAP_DAC_READ_SEARCH)

/* Returns how many decimal numbers the line gave. `key` starts with a newline. */
static uint32_t parse_ids(const char *status, const char *key, uint32_t *ids, uint32_t room)
{
    const char *next = strstr(status, key);
    uint32_t count = 0;
    for (next = next ? next + strlen(key) : ""; count < room;) {
        char *end;
        next += strspn(next, " \t");
        if (*next < '0' || *next > '9')
            break;
        ids[count] = (uint32_t)strtoul(next, &end, 10);
        count += *end != '\0'; /* the text may have been cut within a number */
        next = end;
    }
    return count;
}

bool credentials_parse(const char *status, struct credentials *user)
{
    enum {
        REAL,
        FILE_SYSTEM = 3,
        KINDS
    };
    uint32_t uids[KINDS], gids[KINDS];
    if (parse_ids(status, "\nUid:", uids, KINDS) != KINDS ||
        parse_ids(status, "\nGid:", gids, KINDS) != KINDS)
        return false;
    int kind = uids[FILE_SYSTEM] ? FILE_SYSTEM : REAL;
    *user = (struct credentials){.uid = uids[kind], .gid = gids[kind]};
    user->group_count = parse_ids(status, "\nGroups:", user->groups, CREDENTIALS_GROUPS);
    const char *capabilities = strstr(status, "\nCapEff:");
    if (capabilities && user->uid == uids[FILE_SYSTEM])
        user->capabilities = strtoull(capabilities + strlen("\nCapEff:"), NULL, 16);
    return true;
}

void credentials_init_unknown(struct credentials *user)
{
    *user = geteuid() ? (struct credentials){.uid = geteuid(), .gid = getegid()}
                      : (struct credentials){.uid = NOBODY, .gid = NOBODY};
}

bool credentials_permit(const struct credentials *user, const struct stat *file, mode_t wanted)
{
    bool in_group = file->st_gid == user->gid;
    for (uint32_t i = 0; i < user->group_count; i++)
        in_group |= file->st_gid == user->groups[i];
    return user->capabilities & FILE_CAPABILITIES ||
           file->st_mode & wanted << (file->st_uid == user->uid ? 6 : in_group * 3);
}

static bool call_capabilities(long call, struct __user_cap_data_struct *sets)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    return syscall(call, &header, sets) == 0;
}

/* The C library's setgroups would change every thread. Each setfs call returns the earlier id. */
static bool set_ids(uid_t uid, gid_t gid, size_t group_count, const gid_t *groups)
{
    bool grouped = syscall(SYS_setgroups, group_count, groups) == 0;
    setfsgid(gid);
    setfsuid(uid);
    return grouped && (gid_t)setfsgid(gid) == gid && (uid_t)setfsuid(uid) == uid;
}

/* A change of ids clears the process's dumpable flag, and the thread's parent-death signal. */
static bool was_dumpable;

static void note_dumpable(void)
{
    was_dumpable = prctl(PR_GET_DUMPABLE) == 1;
}

bool credentials_assume(const struct credentials *user, struct saved_credentials *saved)
{
    *saved = (struct saved_credentials){0};
    if (!call_capabilities(SYS_capget, saved->capabilities))
        return false;
    uint32_t surplus = saved->capabilities[0].effective & FILE_CAPABILITIES;
    if (user->capabilities & FILE_CAPABILITIES)
        surplus = 0;
    if (user->uid == geteuid() && !surplus)
        return true;

    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, note_dumpable);
    int room = getgroups(0, NULL);
    if (room < 0)
        return false;
    saved->changed = true;
    saved->groups = xcalloc(room + 1, sizeof *saved->groups);
    saved->group_count = getgroups(room, saved->groups);
    saved->parent = getppid();
    prctl(PR_GET_PDEATHSIG, &saved->death_signal);

    bool assumed = set_ids(user->uid, user->gid, user->group_count, user->groups);
    /* Without the others, links in /proc that lead into other processes are closed too. */
    struct __user_cap_data_struct lowered[_LINUX_CAPABILITY_U32S_3];
    memcpy(lowered, saved->capabilities, sizeof lowered);
    lowered[0].effective &= user->capabilities;
    lowered[1].effective &= user->capabilities >> 32;
    return call_capabilities(SYS_capset, lowered) && (assumed || user->uid == geteuid());
}

void credentials_restore(struct saved_credentials *saved)
{
    if (!saved->changed)
        return;
    int failure = errno;
    call_capabilities(SYS_capset, saved->capabilities); /* for CAP_SETGID */
    set_ids(geteuid(), getegid(), saved->group_count, saved->groups);
    call_capabilities(SYS_capset, saved->capabilities); /* setfsuid has changed them */
    free(saved->groups);
    if (was_dumpable)
        prctl(PR_SET_DUMPABLE, 1);
    if (saved->death_signal && !prctl(PR_SET_PDEATHSIG, saved->death_signal) &&
        getppid() != saved->parent)
        kill(getpid(), saved->death_signal);
    errno = failure;
}
