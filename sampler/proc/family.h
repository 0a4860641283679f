/* Finds processes: by name, and the descendants of some as they come to be. */
#pragma once

#include "sampler/proc/files.h"

/* Appends this user's processes of that name; root gets everyone's. Never stackshot itself. */
void family_find_named(const char *pattern, pid_list *found);

struct family *family_create(const pid_list *founders);
void family_destroy(struct family *family);

/* Appends the descendants that no earlier call has given. Cheap when nothing has forked. */
void family_find_new(struct family *family, pid_list *found);
