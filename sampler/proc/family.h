/* Finds processes: by name or by job. */
#pragma once

#include "sampler/proc/files.h"

/*
 * Appends this user's processes of that name and in that job, either of which may be NULL; root
 * gets everyone's. Never stackshot itself, nor a job's shells and launchers unless they are named.
 */
void family_find_wanted(const char *pattern, const char *job, pid_list *found);
