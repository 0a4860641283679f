/* The core: classifies each sample of every run once, and keeps the sums that all reports need. */
#pragma once

#include "aggregate/analysis/bias.h"
#include "aggregate/analysis/catalog.h"
#include "aggregate/analysis/cgroups.h"
#include "aggregate/analysis/changes.h"
#include "aggregate/analysis/filter.h"
#include "aggregate/analysis/lock_counts.h"
#include "aggregate/analysis/observation.h"
#include "aggregate/analysis/process_table.h"
#include "aggregate/analysis/roles.h"
#include "aggregate/analysis/sampling.h"
#include "aggregate/analysis/shown_frames.h"
#include "aggregate/analysis/snapshots.h"
#include "aggregate/analysis/thread_ranks.h"

/* Views read it; only analysis.c writes it. */
struct analysis {
    struct analysis_options options;
    struct scope scope;      /* of the samples that pass the filters */
    struct scope unfiltered; /* of all samples in the same shots */
    struct share passed;     /* the first as a part of the second */
    struct share categories[CATEGORY_COUNT], asked;
    struct share unclassified;                /* time that may be lock wait too */
    double awaited_s[AWAITED_COUNT];          /* poll spin, by what it waits for */
    VECTOR(struct known_process *) processes; /* by id */
    struct sampling sampling;
    struct snapshots snapshots;
    struct bias bias; /* of all threads and times, as the kernel knows nothing of filters */
    struct cgroup_table cgroups;
    struct changes changes;
    struct catalog catalog;
    struct retention retention;
    struct roles roles;
    struct thread_ranks thread_ranks;
    struct lock_counts lock_counts;

    struct classifier *classifier;
    struct shown_frames shown_frames;
    struct purposes purposes;
    struct pool_table pools;
    struct table run_ids;
    struct process_table process_table;
    const struct run *run;                /* NULL between runs */
    bool skipping;                        /* a run that was given before */
    bool counted;                         /* `sampling` has been told of this run */
    bool new_evidence;                    /* in this shot, so no verdict is repeated */
    uint64_t run_shots;                   /* so far, whatever the filters */
    int64_t now_ns;                       /* the Unix time of its latest shot */
    struct shot_time whole;               /* thread time, whatever the filters */
    VECTOR(struct observation *) threads; /* by slot */
    VECTOR(const struct observation *) admitted;
    uint64_t threads_seen;
    struct observed_shot shot;
    double misplaced_s; /* thread time that the kernel's accounting casts doubt on */
};

/* `rules` and what `options` points to must outlive it. */
struct analysis *analysis_create(struct rules *rules, const struct analysis_options *options);
void analysis_destroy(struct analysis *analysis);

/* False if views must not see the event. After an EVENT_SHOT, `shot` is what they get. */
bool analysis_accept(struct analysis *analysis, const struct event *event);
/* Works out the totals and warnings of the runs so far. */
void analysis_finish(struct analysis *analysis, struct warnings *warnings);

/* Whether there are filters, and they left no sample. */
bool analysis_passed_nothing(const struct analysis *analysis);
bool analysis_saw_activity(const struct analysis *analysis);
bool analysis_has_several_programs(const struct analysis *analysis);
/* As category_label, but "waiting for the GPU" or the like where "poll spin" would mislead. */
const char *analysis_label(const struct analysis *analysis, enum category category);
/* Idle is a share of all thread time, and so is everything under --include-idle. */
enum basis analysis_basis(const struct analysis *analysis, enum category category);
/* For tables that list code: active time, unless there is none or --include-idle is given. */
enum basis analysis_shown_basis(const struct analysis *analysis);
/* For a share of all threads. One that has only idle samples is on idle's basis. */
struct estimate analysis_estimate(const struct analysis *analysis, const struct share *share);
/* Likewise, on the basis given. */
struct estimate analysis_estimate_on(const struct analysis *analysis, const struct share *share,
                                     enum basis basis);
/* For a category's share of any scope: the interval is widened by the bias that was found. */
struct estimate analysis_category_in(const struct analysis *analysis, const struct share *share,
                                     const struct scope *scope, enum category category);
struct estimate analysis_category_on(const struct analysis *analysis, const struct share *share,
                                     const struct scope *scope, enum category category,
                                     enum basis basis);
/*
 * For a share of the wall clock or of some threads' time that is known only once the run is over,
 * and so has no sums by shot. The interval is the widest: as if all threads moved in step.
 */
struct estimate analysis_estimate_in_step(const struct analysis *analysis, double seconds,
                                          double whole_s);
/* What the filters let through, of active time if any of it was active. */
struct estimate analysis_passed(const struct analysis *analysis);
/* That widening alone, as for the scope of all threads. */
struct estimate analysis_allow_for_bias(const struct analysis *analysis, struct estimate estimate,
                                        enum category category, enum basis basis);
struct estimate analysis_category(const struct analysis *analysis, enum category category);
struct estimate analysis_asked(const struct analysis *analysis);
/* The share of time that may or may not be this category's, or 0 if that is negligible. */
double analysis_untold(const struct analysis *analysis, enum category category);
/* The waits that may be for locks too, and how far that would raise the share of lock wait. */
struct unclassified_time {
    double threads, rise;
};
struct unclassified_time analysis_unclassified(const struct analysis *analysis);
/* Whether the share asked for, or else every category, is known to within `half_width`. */
bool analysis_is_precise(const struct analysis *analysis, double half_width);
/* Turns thread time into a mean number of threads. */
double analysis_threads(const struct analysis *analysis, double seconds);
