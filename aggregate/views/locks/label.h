/* The words for a lock, and for a place where one is waited for or held. */
#pragma once

#include "aggregate/views/view.h"

/* `pool.mutex`, `heap 0x55d0c2a0`, `/dev/shm/queue+0x40`. The caller frees it. */
char *lock_label(const struct lock_use *use);
/* `audit (demo.c:18) < transfer`. The caller frees it. */
char *lock_place_text(const struct place *place);
