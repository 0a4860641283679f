/*
 * Gives a finished file its name, without losing what another process wrote under that name in the
 * meantime, on this host or another.
 *
 * A recording that is still being written under the name always has a second hard link, its
 * `.partial` name. So that one may be displaced: its writer will come here in its turn.
 */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

/* What had the name when the run began, and so may be replaced. */
struct predecessor {
    bool exists;
    struct stat status;
};

enum publication {
    PUBLISHED_IN_PLACE,
    PUBLISHED_APPENDED, /* to another run's recording */
    PUBLISHED_ASIDE,    /* under a name of its own */
    PUBLISHED_ASIDE_AGAIN,
};

void predecessor_init(struct predecessor *predecessor, const char *path);
/*
 * A file that was written since this MPI launch began is another rank's, even if that has ended.
 * `fresh` is a file just made beside it, which tells the time by that file system's clock.
 */
void predecessor_exclude_peers(struct predecessor *predecessor, int fresh);

/*
 * Moves `partial` to `*final`, which is replaced by another path if the file goes aside. Returns 0,
 * or an errno value with `partial` still in place.
 */
int publish(const char *partial, char **final, const struct predecessor *predecessor,
            bool is_recording, enum publication *publication);

/* Tells apart processes that have one pid and one host name, as in containers. */
unsigned name_nonce(void);
