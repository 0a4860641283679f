/* What is at the other end of many waits, as far as they agree. */
#pragma once

#include "base/sample.h"

/* A zeroed one has seen nothing. */
struct wait_object {
    char *name;       /* a file or the directory of several; a socket's remote address */
    char *peer;       /* the program at the other end */
    int32_t peer_pid; /* 0 unless always the same */
    bool names_differ, peers_differ, directory;
};

void wait_object_deinit(struct wait_object *object);
void wait_object_add(struct wait_object *object, const struct sample *sample);
/* "postgres (10.0.0.2:5432)", "files in /var/spool/"; or NULL. The caller frees it. */
char *wait_object_text(const struct wait_object *object);
