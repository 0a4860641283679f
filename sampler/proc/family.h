/* Finds processes: by name, and the descendants of some as they come to be. */
#pragma once

#include "sampler/proc/files.h"

/*
 * Appends this user's processes of that name and in that job, either of which may be NULL; root
 * gets everyone's. Never stackshot itself, nor a job's shells and launchers unless they are named.
 */
void family_find_wanted(const char *pattern, const char *job, pid_list *found);

/* With NULL for `roots`, every process of the host belongs to it. */
struct family *family_create(const pid_list *roots);
void family_destroy(struct family *family);

/* Appends the descendants that no earlier call has given. Cheap when nothing has forked. */
void family_find_new(struct family *family, pid_list *found);
