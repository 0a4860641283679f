/* Arranges for a launched command to load the library that notes where descriptors are made. */
#pragma once

#include "base/error.h"

/* Changes this process's environment, so call it before the launch and before any thread starts. */
MUST_CHECK struct error *preload_origins(void);
