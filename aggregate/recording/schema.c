#include "aggregate/recording/schema.h"

#include "base/clock.h"
#include "base/limits.h"
#include "base/lock_counts.h"
#include "base/memory.h"
#include "base/resources.h"
#include "base/sample.h"

/* Bounds that no real run nears, and under which a start plus a duration cannot overflow. */
#define DAY (86400 * SECOND)
#define LONGEST (3650 * DAY)
#define LATEST_START (INT64_MAX - 4 * LONGEST)
#define MOST_EVENTS (INT64_C(1) << 48)

/* Each takes the key and the member of OWNER, which is defined before each table. */
#define FIELD(name, member, field_type)                                     \
    .key = (name), .type = (field_type), .offset = offsetof(OWNER, member), \
    .size = sizeof(((OWNER *)0)->member)
#define TEXT(name, member) FIELD(name, member, FIELD_TEXT)
#define INTEGER(name, member, low, high) \
    FIELD(name, member, FIELD_INTEGER), .least = (low), .most = (high)
#define DURATION(name, member) INTEGER(name, member, 0, LONGEST)
#define COUNTER(name, member) INTEGER(name, member, 0, MOST_EVENTS)
#define TOTAL(name, member) INTEGER(name, member, 0, INT64_C(1) << 62)
#define FLAGS(name, member) INTEGER(name, member, 0, UINT32_MAX)
#define CHOICE(name, member, choices) \
    FIELD(name, member, FIELD_CHOICE), .names = (choices), .most = ARRAY_LENGTH(choices) - 1
#define REFERENCE(name, member, record) FIELD(name, member, FIELD_REFERENCE), .target = (record)
#define REFERENCES(name, member, counter, record, low, high)                         \
    FIELD(name, member, FIELD_REFERENCES), .count_offset = offsetof(OWNER, counter), \
                                           .target = (record), .least = (low), .most = (high)

static const char *const priorities[] = {
    [PRIORITY_ORDINARY] = "ordinary",
    [PRIORITY_SHORT_SLICE] = "short_slice",
    [PRIORITY_REALTIME] = "realtime",
};

static const char *const stop_modes[] = {
    [STOP_RUNNING] = "running",
    [STOP_ALL] = "all",
    [STOP_NONE] = "none",
};

#define OWNER struct run
static const struct field run_fields[] = {
    {TEXT("sampler", version)},
    {TEXT("id", id)},
    {TEXT("host", host)},
    {TEXT("boot_id", boot_id)},
    {TEXT("kernel", kernel)},
    {TEXT("architecture", architecture)},
    {INTEGER("start_unix_ns", start_unix_ns, 0, LATEST_START)},
    {INTEGER("boot_unix_ns", boot_unix_ns, 0, LATEST_START)},
    {FIELD("rate", rate, FIELD_REAL), .most = SECOND},
    {CHOICE("stop", stop, stop_modes), .required = true},
    {CHOICE("priority", priority, priorities)},
    {FIELD("dumped", dumped, FIELD_BOOLEAN)},
    {INTEGER("cores", cores, 0, LIMIT_THREADS)},
    {INTEGER("cpus", cpus, 0, LIMIT_CPU + 1)},
    {FIELD("children", children, FIELD_BOOLEAN)},
};
#undef OWNER

#define OWNER struct module
static const struct field module_fields[] = {
    {TEXT("path", path), .required = true},
    {TEXT("name", name), .required = true},
    {TEXT("build_id", build_id)},
    {INTEGER("modified_unix_ns", modified_unix_ns, 0, LATEST_START)},
};
#undef OWNER

static const char *const languages[] = {
    [LANGUAGE_NATIVE] = "native",
    [LANGUAGE_PYTHON] = "python",
    [LANGUAGE_JAVA] = "java",
};

#define OWNER struct frame
static const struct field frame_fields[] = {
    {TEXT("function", function), .required = true},
    {REFERENCE("module", module, RECORD_MODULE)},
    {FIELD("address", address, FIELD_WORD)},
    {TEXT("file", file)},
    {INTEGER("line", line, 0, UINT32_MAX)},
    {TEXT("callee", callee)},
    {FLAGS("flags", flags)},
    {CHOICE("language", language, languages)},
};
#undef OWNER

static const char *const stack_ends[] = {
    [STACK_ROOT] = "root",
    [STACK_NO_UNWIND_INFO] = "no-unwind-info",
    [STACK_UNKNOWN_REGISTER] = "unknown-register",
    [STACK_COPY_SHORT] = "copy-short",
    [STACK_TOO_DEEP] = "too-deep",
    [STACK_CORRUPT] = "corrupt",
    [STACK_CODE_CHANGED] = "code-changed",
    [STACK_UNFINISHED] = "unfinished",
};

#define OWNER struct stack
static const struct field stack_fields[] = {
    {REFERENCES("frames", frames, depth, RECORD_FRAME, 1, LIMIT_NAMED_FRAMES), .required = true},
    {CHOICE("end", end, stack_ends)},
};
#undef OWNER

static const char *const descriptor_kinds[] = {
    [DESCRIPTOR_OTHER] = "other",       [DESCRIPTOR_FILE] = "file", [DESCRIPTOR_DEVICE] = "device",
    [DESCRIPTOR_TERMINAL] = "terminal", [DESCRIPTOR_PIPE] = "pipe", [DESCRIPTOR_SOCKET] = "socket",
    [DESCRIPTOR_EVENT] = "event",
};

static const char *const origin_gaps[] = {
    [ORIGIN_NO_GAP] = "none",           [ORIGIN_UNSEEN] = "unseen",
    [ORIGIN_NOT_LOADED] = "not-loaded", [ORIGIN_SANDBOXED] = "sandboxed",
    [ORIGIN_PAST_LIMIT] = "past-limit",
};

#define OWNER struct descriptor
static const struct field descriptor_fields[] = {
    {CHOICE("kind", kind, descriptor_kinds), .required = true},
    {INTEGER("number", number, -1, INT32_MAX)},
    {TEXT("name", name), .required = true},
    {TEXT("protocol", protocol)},
    {FIELD("listener", listener, FIELD_BOOLEAN)},
    {TEXT("local", local)},
    {TEXT("remote", remote)},
    {INTEGER("peer_pid", peer_pid, 0, INT32_MAX)},
    {INTEGER("peer_rank", peer_rank, NO_RANK, LIMIT_RANK)},
    {TEXT("peer_name", peer_name)},
    {FIELD("peer_shared", peer_shared, FIELD_BOOLEAN)},
    {REFERENCE("origin", origin, RECORD_STACK)},
    {CHOICE("origin_gap", origin_gap, origin_gaps)},
};
#undef OWNER

#define OWNER struct watched_set
static const struct field watch_fields[] = {
    {INTEGER("total", total, 0, UINT32_MAX)},
    {REFERENCES("descriptors", descriptors, count, RECORD_DESCRIPTOR, 1, LIMIT_WATCHED)},
};
#undef OWNER

static const char *const home_kinds[] = {
    [HOME_HEAP] = "heap",     [HOME_STACK] = "stack", [HOME_STATIC] = "static",
    [HOME_SHARED] = "shared", [HOME_FILE] = "file",   [HOME_UNKNOWN] = "unknown",
    [HOME_GIL] = "gil",
};

#define OWNER struct lock_home
static const struct field lock_home_fields[] = {
    {CHOICE("kind", kind, home_kinds), .required = true},
    {TEXT("name", name)},
    {FIELD("variable", variable, FIELD_BOOLEAN)},
    {TEXT("object", object)},
};
#undef OWNER

static const char *const lock_forms[] = {
    [LOCK_OPAQUE] = "opaque", [LOCK_WORD] = "word", [LOCK_MUTEX] = "mutex",
    [LOCK_RWLOCK] = "rwlock", [LOCK_SPIN] = "spin", [LOCK_FILE] = "file",
};

#define OWNER struct reading
static const struct field reading_fields[] = {
    {REFERENCE("process", process, RECORD_PROCESS), .required = true},
    {FIELD("address", address, FIELD_WORD)},
    {CHOICE("lock_form", lock.form, lock_forms)},
    {FLAGS("lock_word", lock.word)},
    {INTEGER("owner", lock.owner, 0, INT32_MAX)},
    {INTEGER("owner_pid", lock.owner_pid, 0, INT32_MAX)},
    {FIELD("owner_exited", lock.owner_exited, FIELD_BOOLEAN)},
    {TEXT("owner_name", lock.owner_name)},
};
#undef OWNER

static const char *const counted_kinds[] = {
    [COUNTED_MUTEX] = "mutex",
    [COUNTED_RWLOCK] = "rwlock",
    [COUNTED_SPINLOCK] = "spinlock",
    [COUNTED_CONDITION] = "condition",
};

#define OWNER struct counted_lock
static const struct field counted_lock_fields[] = {
    {CHOICE("kind", kind, counted_kinds), .required = true},
    {FIELD("group", group, FIELD_BOOLEAN)},
    {INTEGER("pid", pid, 0, INT32_MAX)},
    {CHOICE("home", home.kind, home_kinds)},
    {TEXT("name", home.name)},
    {FIELD("variable", home.variable, FIELD_BOOLEAN)},
    {FIELD("address", address, FIELD_WORD)},
    {FIELD("offset", offset, FIELD_WORD)},
    {REFERENCE("made", made, RECORD_STACK)},
    {FIELD("initialized", initialized, FIELD_BOOLEAN)},
    {DURATION("period_ns", period_ns)},
};
#undef OWNER

#define OWNER struct lock_count
static const struct field lock_count_fields[] = {
    {REFERENCE("lock", lock, RECORD_COUNTED_LOCK), .required = true},
    {REFERENCE("stack", stack, RECORD_STACK)},
    {FIELD("reading", reading, FIELD_BOOLEAN)},
    {COUNTER("acquisitions", figures.acquisitions)},
    {COUNTER("contended", figures.contended)},
    {COUNTER("nested", figures.nested)},
    {COUNTER("reacquisitions", figures.reacquisitions)},
    {COUNTER("failed_tries", figures.failed_tries)},
    {COUNTER("owner_changes", figures.owner_changes)},
    {COUNTER("timed_holds", figures.timed_holds)},
    {COUNTER("estimated_holds", figures.estimated_holds)},
    {INTEGER("hold_ns", figures.hold_ns, 0, INT64_MAX)},
    {INTEGER("longest_hold_ns", figures.longest_hold_ns, 0, INT64_MAX)},
    {INTEGER("busy_ns", figures.busy_ns, 0, INT64_MAX)},
    {COUNTER("waits", figures.waits)},
    {COUNTER("timeouts", figures.timeouts)},
    {INTEGER("wait_ns", figures.wait_ns, 0, INT64_MAX)},
    {INTEGER("longest_wait_ns", figures.longest_wait_ns, 0, INT64_MAX)},
    {COUNTER("signals", figures.signals)},
    {COUNTER("broadcasts", figures.broadcasts)},
    {COUNTER("unheard", figures.unheard)},
};
#undef OWNER

static const char *const misuse_kinds[] = {
    [MISUSE_NOT_OWNER] = "not-owner",
    [MISUSE_NOT_HELD] = "not-held",
    [MISUSE_ORDER] = "order",
};

#define OWNER struct lock_misuse
static const struct field lock_misuse_fields[] = {
    {CHOICE("kind", kind, misuse_kinds), .required = true},
    {REFERENCE("lock", lock, RECORD_COUNTED_LOCK), .required = true},
    {REFERENCE("other", other, RECORD_COUNTED_LOCK)},
    {REFERENCE("held", stacks[0], RECORD_STACK)},
    {REFERENCE("then", stacks[1], RECORD_STACK)},
    {REFERENCE("reverse_held", stacks[2], RECORD_STACK)},
    {REFERENCE("reverse_then", stacks[3], RECORD_STACK)},
    {INTEGER("tid", tids[0], 0, INT32_MAX)},
    {INTEGER("other_tid", tids[1], 0, INT32_MAX)},
    {COUNTER("times", times)},
};
#undef OWNER

static const char *const signal_origins[] = {
    [SIGNAL_UNKNOWN] = "unknown", [SIGNAL_FAULT] = "fault",   [SIGNAL_RAISED] = "raised",
    [SIGNAL_SENT] = "sent",       [SIGNAL_KERNEL] = "kernel",
};

#define OWNER struct process
static const struct field process_fields[] = {
    {INTEGER("pid", pid, -1, INT32_MAX)},
    {INTEGER("parent", parent, -1, INT32_MAX)},
    {INTEGER("start_ticks", start_ticks, 0, INT64_MAX)},
    {TEXT("name", name), .required = true},
    {TEXT("executable", executable)},
    {INTEGER("rank", rank, NO_RANK, LIMIT_RANK), .required = true},
    {TEXT("job", job)},
    {INTEGER("ranks", ranks, 0, LIMIT_RANK)},
    {FLAGS("launch", launch)},
    {INTEGER("signal", signal.number, 0, INT32_MAX)},
    {INTEGER("signal_code", signal.code, INT32_MIN, INT32_MAX)},
    {INTEGER("signal_tid", signal.tid, 0, INT32_MAX)},
    {INTEGER("signal_sender", signal.sender, 0, INT32_MAX)},
    {CHOICE("signal_origin", signal.origin, signal_origins)},
    {FIELD("signal_address", signal.address, FIELD_WORD)},
    {FIELD("stack_overflow", signal.stack_overflow, FIELD_BOOLEAN)},
    {FLAGS("flags", flags)},
};
#undef OWNER

#define OWNER struct thread
static const struct field thread_fields[] = {
    {REFERENCE("process", process, RECORD_PROCESS), .required = true},
    {INTEGER("tid", tid, -1, INT32_MAX)},
    {TEXT("name", name), .required = true},
};
#undef OWNER

#define OWNER struct rename_record
static const struct field rename_fields[] = {
    {REFERENCE("thread", thread, RECORD_THREAD), .required = true},
    {TEXT("name", name), .required = true},
};
#undef OWNER

static const char *const thread_states[] = {
    [STATE_RUNNING] = "running", [STATE_SLEEPING] = "sleeping",     [STATE_DISK] = "disk",
    [STATE_STOPPED] = "stopped", [STATE_UNREADABLE] = "unreadable",
};

/* What these point to must never change, and last until the run ends. */
#define OWNER struct sample
static const struct field sample_fields[] = {
    {REFERENCE("stack", stack, RECORD_STACK)},
    {CHOICE("state", state, thread_states)},
    {FLAGS("flags", flags)},
    {INTEGER("cpu", cpu, -1, LIMIT_CPU)},
    {TEXT("syscall", syscall)},
    {FIELD("arguments", arguments, FIELD_WORDS)},
    {INTEGER("timeout_ns", timeout_ns, TIMEOUT_UNKNOWN, INT64_MAX)},
    {REFERENCE("descriptor", descriptor, RECORD_DESCRIPTOR)},
    {REFERENCE("watch", watch, RECORD_WATCH)},
    {TEXT("wchan", wchan)},
    {TEXT("phase", phase)},
    {FLAGS("callers", callers)},
    {FLAGS("sleep_ms", sleep_ms)},
    {REFERENCE("lock_home", lock.home, RECORD_LOCK_HOME)},
    {FIELD("lock_address", lock.address, FIELD_WORD)},
    {FIELD("lock_offset", lock.offset, FIELD_WORD)},
    {COUNTER("turns", lock.turns)},
    {CHOICE("lock_form", lock.state.form, lock_forms)},
    {FLAGS("lock_word", lock.state.word)},
    {INTEGER("owner", lock.state.owner, 0, INT32_MAX)},
    {INTEGER("owner_pid", lock.state.owner_pid, 0, INT32_MAX)},
    {FIELD("owner_exited", lock.state.owner_exited, FIELD_BOOLEAN)},
    {TEXT("owner_name", lock.state.owner_name)},
};
#undef OWNER

#define OWNER struct shot
static const struct field shot_fields[] = {
    {DURATION("time_ns", time_ns), .required = true},
    {INTEGER("weight_ns", weight_ns, 1, 30 * DAY), .required = true},
    {INTEGER("pause_ns", pause_ns, 0, 30 * DAY)},
    {FIELD("late", late, FIELD_BOOLEAN)},
    {INTEGER("missed", missed, 0, UINT32_MAX)},
};
#undef OWNER

static const char *const counters_states[] = {
    [COUNTERS_NOT_ASKED] = "not-asked",     [COUNTERS_COUNTING] = "counting",
    [COUNTERS_UNSUPPORTED] = "unsupported", [COUNTERS_DENIED] = "denied",
    [COUNTERS_IN_USE] = "in-use",           [COUNTERS_PAST_LIMIT] = "past-limit",
};

#define OWNER struct resources
static const struct field resources_fields[] = {
    {REFERENCE("process", process, RECORD_PROCESS), .required = true},
    {DURATION("time_ns", time_ns)},
    {FLAGS("flags", flags)},
    {TEXT("cpus", cpus)},
    {TEXT("settings", settings)},
    {TOTAL("resident", memory.resident)},
    {TOTAL("peak", memory.peak)},
    {TOTAL("swap", memory.swap)},
    {TOTAL("read", io[IO_READ])},
    {TOTAL("written", io[IO_WRITTEN])},
    {TOTAL("disk_read", io[IO_DISK_READ])},
    {TOTAL("disk_written", io[IO_DISK_WRITTEN])},
    {TOTAL("reaped_faults", reaped_faults)},
    {TEXT("cpu_cgroup", quota.cgroup)},
    {DURATION("quota_ns", quota.quota_ns)},
    {DURATION("period_ns", quota.period_ns)},
    {TOTAL("periods", quota.periods)},
    {TOTAL("throttled_periods", quota.throttled_periods)},
    {TOTAL("throttled_ns", quota.throttled_ns)},
    {TEXT("memory_cgroup", limit.cgroup)},
    {TOTAL("memory_limit", limit.bytes)},
    {TOTAL("memory_used", limit.used)},
    {TOTAL("limit_hits", limit.hits)},
    {FLAGS("descendants", descendants.count)},
    {TOTAL("descendants_ns", descendants.cpu_ns)},
    {TEXT("busiest_descendant", descendants.busiest)},
    {FLAGS("lost_ranks", lost_ranks)},
    {CHOICE("counters", counters.state, counters_states)},
    {FLAGS("counters_offered", counters.offered)},
    {DURATION("counted_ns", counters.counted_ns)},
    {TOTAL("cycles", counters.counts[COUNTER_CYCLES])},
    {TOTAL("instructions", counters.counts[COUNTER_INSTRUCTIONS])},
    {TOTAL("cache_misses", counters.counts[COUNTER_CACHE_MISSES])},
    {TOTAL("branch_misses", counters.counts[COUNTER_BRANCH_MISSES])},
};
#undef OWNER

#define OWNER struct usage
static const struct field usage_fields[] = {
    {REFERENCE("process", process, RECORD_PROCESS), .required = true},
    {REFERENCE("thread", thread, RECORD_THREAD)},
    {DURATION("wall_ns", wall_ns)},
    {DURATION("user_ns", user_ns)},
    {DURATION("system_ns", system_ns)},
    {DURATION("children_ns", children_ns)},
    {DURATION("unseen_user_ns", unseen_user_ns)},
    {DURATION("unseen_system_ns", unseen_system_ns)},
    {DURATION("cpu_ns", cpu_ns)},
    {DURATION("queued_ns", queued_ns)},
    {COUNTER("voluntary_switches", voluntary_switches)},
    {COUNTER("involuntary_switches", involuntary_switches)},
    {COUNTER("migrations", migrations)},
    {COUNTER("minor_faults", minor_faults)},
    {COUNTER("major_faults", major_faults)},
};
#undef OWNER

#define OWNER struct pointer_record
static const struct field thread_end_fields[] = {
    {REFERENCE("thread", pointer, RECORD_THREAD), .required = true},
};
static const struct field process_end_fields[] = {
    {REFERENCE("process", pointer, RECORD_PROCESS), .required = true},
};
static const struct field warning_fields[] = {
    {TEXT("text", pointer), .required = true},
};
#undef OWNER

static const char *const end_reasons[] = {
    [END_DONE] = "done",
    [END_TARGET_EXITED] = "target-exited",
    [END_INTERRUPTED] = "interrupted",
    [END_TORN] = "torn",
};

#define OWNER struct run_end
static const struct field end_fields[] = {
    {CHOICE("reason", reason, end_reasons), .required = true},
    {DURATION("duration_ns", duration_ns)},
};
#undef OWNER

#define SCHEMA(type_name, type, table) \
    .name = (type_name), .size = sizeof(type), .fields = (table), .count = ARRAY_LENGTH(table)

const struct schema schemas[RECORD_TYPES] = {
    [RECORD_MODULE] = {SCHEMA("module", struct module, module_fields)},
    [RECORD_FRAME] = {SCHEMA("frame", struct frame, frame_fields)},
    [RECORD_STACK] = {SCHEMA("stack", struct stack, stack_fields)},
    [RECORD_DESCRIPTOR] = {SCHEMA("descriptor", struct descriptor, descriptor_fields)},
    [RECORD_LOCK_HOME] = {SCHEMA("lock-home", struct lock_home, lock_home_fields)},
    [RECORD_WATCH] = {SCHEMA("watch", struct watched_set, watch_fields)},
    [RECORD_COUNTED_LOCK] = {SCHEMA("counted-lock", struct counted_lock, counted_lock_fields)},
    [RECORD_PROCESS] = {SCHEMA("process", struct process, process_fields), .ends = true},
    [RECORD_THREAD] = {SCHEMA("thread", struct thread, thread_fields), .ends = true},
    [RECORD_RUN] = {SCHEMA("run", struct run, run_fields)},
    [RECORD_RENAME] = {SCHEMA("rename", struct rename_record, rename_fields)},
    [RECORD_SAMPLES] = {.name = "samples"},
    [RECORD_SHOT] = {SCHEMA("shot", struct shot, shot_fields)},
    [RECORD_RESOURCES] = {SCHEMA("resources", struct resources, resources_fields)},
    [RECORD_USAGE] = {SCHEMA("usage", struct usage, usage_fields)},
    [RECORD_READING] = {SCHEMA("reading", struct reading, reading_fields)},
    [RECORD_THREAD_END] = {SCHEMA("thread-end", struct pointer_record, thread_end_fields)},
    [RECORD_PROCESS_END] = {SCHEMA("process-end", struct pointer_record, process_end_fields)},
    [RECORD_LOCK_COUNT] = {SCHEMA("lock-count", struct lock_count, lock_count_fields)},
    [RECORD_LOCK_MISUSE] = {SCHEMA("lock-misuse", struct lock_misuse, lock_misuse_fields)},
    [RECORD_WARNING] = {SCHEMA("warning", struct pointer_record, warning_fields)},
    [RECORD_END] = {SCHEMA("end", struct run_end, end_fields)},
};

const struct schema sample_schema = {SCHEMA("sample", struct sample, sample_fields)};

size_t schema_limit(const struct schema *schema)
{
    if (schema == &schemas[RECORD_STACK])
        return LIMIT_STACKS;
    return schema->ends ? LIMIT_THREADS : LIMIT_DEFINITIONS;
}
