#include "cli/options/table.h"

#include "cli/options/options.h"

#define INTO(field, parser) .member = offsetof(struct options, field), .parse = (parser)

const char *const option_group_titles[GROUP_COUNT] = {
    [GROUP_TARGETS] = "Targets", [GROUP_SAMPLING] = "Sampling", [GROUP_REPORT] = "Report",
    [GROUP_FILTERS] = "Filters", [GROUP_OUTPUT] = "Output",     [GROUP_GENERAL] = "General",
};

/* clang-format off */
const struct option_spec option_table[] = {
    {"pid", "p", "PID[,PID...]", "attach to these processes",
     GROUP_TARGETS, COMPLETE_PID, INTO(pids, parse_pids), .repeats = true},
    {"name", NULL, "PATTERN", "attach to every process of yours with this name, or whose name "
     "fits this shell pattern",
     GROUP_TARGETS, COMPLETE_PROCESS_NAME, INTO(sampler.name, parse_word)},
    {"all", NULL, NULL, "attach to every process on this host that you may sample",
     GROUP_TARGETS, INTO(sampler.all, parse_flag)},
    {"job", NULL, "JOBID", "sample this Slurm job on all its nodes; with recordings, report on "
     "this job only",
     GROUP_TARGETS, INTO(job, parse_word), .excludes = "pid"},
    {"local", NULL, NULL, "with --job: only its tasks on this node, without srun",
     GROUP_TARGETS, INTO(local, parse_flag), .needs = "job"},
    {"wait", NULL, "TIME", "how long --every waits for the target to start (default 5m), or --job "
     "for a silent node (1m)",
     GROUP_TARGETS, INTO(wait_ns, parse_duration)},
    {"children", NULL, NULL, "include descendants, present and future; always so when launching",
     GROUP_TARGETS, INTO(sampler.children, parse_flag)},

    {"samples", "n", "N", "take N shots, each of every thread (default 200 when attaching with "
     "no other limit)",
     GROUP_SAMPLING, INTO(sampler.shots, parse_count)},
    {"rate", "rF", "HZ", "mean shots a second",
     GROUP_SAMPLING, INTO(sampler.rate, parse_rate), .initial = "50"},
    {"duration", "d", "TIME", "stop after 500ms, 30s, 10m, 2h, 7d...",
     GROUP_SAMPLING, INTO(sampler.duration_ns, parse_duration)},
    {"precision", NULL, "POINTS", "stop once every interval is within this many percentage "
     "points either way",
     GROUP_SAMPLING, INTO(report.precision, parse_precision)},
    {"every", NULL, "TIME", "take a snapshot once in each such period, until the target ends",
     GROUP_SAMPLING, INTO(every_ns, parse_duration), .excludes = "precision"},
    {"keep", NULL, "TIME", "remove stackshot's recordings older than this from the -o directory",
     GROUP_SAMPLING, INTO(keep_ns, parse_duration)},
    {"stop", NULL, "MODE", "which threads a shot interrupts: running, all or none",
     GROUP_SAMPLING, COMPLETE_CHOICES, "running all none", INTO(sampler.stop, parse_stop_mode),
     .initial = "running"},
    {"max-overhead", NULL, "PERCENT", "lower the rate rather than cost the target more than this",
     GROUP_SAMPLING, INTO(sampler.max_overhead, parse_overhead), .initial = "2"},
    {"origins", NULL, NULL, "when launching: note the stack that makes each descriptor, for "
     "--show polls",
     GROUP_SAMPLING, INTO(sampler.origins, parse_flag)},
    {"counters", NULL, NULL, "count cycles, instructions, cache and branch misses; --show "
     "resources does so too",
     GROUP_SAMPLING, INTO(sampler.counters, parse_flag)},
    {"count-locks", NULL, NULL, "when launching: count and time every use of a pthread lock, for "
     "--show locks",
     GROUP_SAMPLING, INTO(count_locks, parse_flag), .excludes = "every"},
    {"debuginfo-dir", NULL, "DIR", "look for separate debug files, and a core file's binaries, "
     "here too",
     GROUP_SAMPLING, COMPLETE_DIRECTORY, INTO(debuginfo_dirs, parse_directory), .repeats = true},
    {"debuginfod", NULL, NULL, "fetch missing debug files from the servers in $DEBUGINFOD_URLS",
     GROUP_SAMPLING, INTO(sampler.debuginfod, parse_flag)},

    {"show", NULL, "VIEW[,VIEW...]", "what to report, such as summary (the default), stacks or all",
     GROUP_REPORT, COMPLETE_VIEW, INTO(views, parse_comma_list), .repeats = true},
    {"by", NULL, "GRAIN", "count the functions and tree views by function, line or module",
     GROUP_REPORT, COMPLETE_CHOICES, "function line module", INTO(report.by, parse_grain),
     .view = "functions", .excludes = "fraction"},
    {"frames", NULL, "KIND", "show Python's frames mixed with the native ones (the default), or "
     "either alone",
     GROUP_REPORT, COMPLETE_CHOICES, "mixed native script", INTO(report.frames, parse_frames)},
    {"invert", NULL, NULL, "show the tree from the leaves up to their callers",
     GROUP_REPORT, INTO(report.invert, parse_flag), .view = "tree", .excludes = "fraction"},
    {"explain", NULL, NULL, "show the stacks with the rule that classified each",
     GROUP_REPORT, INTO(report.explain, parse_flag), .view = "stacks", .excludes = "fraction"},
    {"diff", NULL, "BASELINE", "compare with this recording, directory of them, or period such as "
     "9:00..12:00 or ..-1h: what changed",
     GROUP_REPORT, COMPLETE_FILE, INTO(report.baseline, parse_word), .excludes = "fraction"},
    {"fraction", NULL, "CATEGORY[/KIND]", "print one line: the share of lock, spin, syscall, user "
     "or idle, and its interval",
     GROUP_REPORT, COMPLETE_CATEGORY, INTO(report.fraction, parse_word), .excludes = "show"},
    {"fail-above", NULL, "PERCENT", "with --fraction: exit 4 when the whole interval lies above "
     "this",
     GROUP_REPORT, INTO(fail_above, parse_percent), .needs = "fraction"},
    {"fail-on-hang", NULL, NULL, "say whether a parallel job hangs; exit 5 if it does now, or on a "
     "deadlock",
     GROUP_REPORT, INTO(fail_on_hang, parse_flag)},
    {"include-idle", NULL, NULL, "give shares of all thread time, not of active time",
     GROUP_REPORT, INTO(report.include_idle, parse_flag)},
    {"confidence", NULL, "LEVEL", "the level of the intervals",
     GROUP_REPORT, INTO(report.confidence, parse_confidence), .initial = "0.95"},
    {"rules", NULL, "FILE", "classify by these rules before the built-in ones",
     GROUP_REPORT, COMPLETE_FILE, INTO(rules, parse_text_file)},

    {"thread", NULL, "TID|NAME[,...]", "only these threads; a name may be a shell pattern",
     GROUP_FILTERS, INTO(threads, parse_comma_list), .repeats = true},
    {"rank", NULL, "RANKS", "only these MPI ranks, such as 0,4-7",
     GROUP_FILTERS, INTO(ranks, parse_comma_list), .repeats = true},
    {"within", NULL, "FUNCTION", "only the time in this function and in what it calls; * stands "
     "for any text",
     GROUP_FILTERS, INTO(report.filters[FILTER_WITHIN], parse_word)},
    {"category", NULL, "CATEGORY[,...]", "only the time in these categories or kinds, such as "
     "lock or syscall/write",
     GROUP_FILTERS, COMPLETE_CATEGORY, INTO(categories, parse_comma_list), .repeats = true},
    {"phase", NULL, "NAME[,...]", "only the time in these phases, which the program names with "
     "stackshot_phase.h; * stands for any text",
     GROUP_FILTERS, INTO(phases, parse_comma_list), .repeats = true},
    {"from", NULL, "WHEN", "only from 30s after the start, -10m before now, 14:30, yesterday, or "
     "2025-03-01T14:30",
     GROUP_FILTERS, INTO(report.filters[FILTER_FROM], parse_word)},
    {"to", NULL, "WHEN", "only until then",
     GROUP_FILTERS, INTO(report.filters[FILTER_TO], parse_word)},

    {"format", "f", "FORMAT", "write this to stdout, such as text (the default), json, csv, html or "
     "recording",
     GROUP_OUTPUT, COMPLETE_FORMAT, INTO(format, parse_word)},
    {"output", "o", "PATH", "write to a file instead, in the format of its suffix (.stackshot is "
     "a recording); DIR/ gets a new recording",
     GROUP_OUTPUT, COMPLETE_FILE, INTO(outputs, parse_words), .repeats = true},
    {"source", NULL, "DIR", "put the sampled lines of the source files beneath DIR into the HTML "
     "report",
     GROUP_OUTPUT, COMPLETE_DIRECTORY, INTO(source_dirs, parse_directory), .repeats = true},
    {"stream", NULL, NULL, "what --job runs on each node: the recording as lines for srun",
     GROUP_OUTPUT, INTO(stream, parse_flag), .needs = "local"},
    {"live", NULL, NULL, "watch in a view like top's until you quit, and then report",
     GROUP_OUTPUT, INTO(live, parse_flag), .excludes = "every"},
    {"window", NULL, "TIME", "how far back --live looks",
     GROUP_OUTPUT, INTO(window_ns, parse_duration), .initial = "15s", .needs = "live"},
    {"quiet", "q", NULL, "no progress and no notes",
     GROUP_OUTPUT, INTO(quiet, parse_flag)},

    {"print-rules", NULL, NULL, "show the built-in rules, in the form that --rules reads",
     GROUP_GENERAL, INTO(print_rules, parse_flag)},
    {"help", "h", NULL, "show this help",
     GROUP_GENERAL, INTO(help, parse_flag)},
    {"version", "V", NULL, "show the version",
     GROUP_GENERAL, INTO(version, parse_flag)},
};
/* clang-format on */

const size_t option_count = ARRAY_LENGTH(option_table);
