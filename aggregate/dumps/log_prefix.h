/* What the journal, syslog, container runtimes and CI servers put before each line. */
#pragma once

/* The line as its program printed it. */
const char *log_prefix_skip(const char *line);
