/* The ordered table of rules, and the parser of its text form. See docs/categories.md. */
#pragma once

#include "aggregate/rules/category.h"
#include "aggregate/rules/condition.h"
#include "base/table.h"

/* The text of the files in builtin/, in the order of their names. */
extern const char builtin_rules[];

/* The runtimes that the views know of. In the first two, ranks wait for one another. */
#define RUNTIME_MPI "mpi" /* its routines have several spellings */
#define RUNTIME_COLLECTIVE "collective"
#define RUNTIME_GPU "gpu"
/* The name on the `loader` line of a worker's loop. */
#define LOADER_WORKER "worker"

struct rule {
    enum category category;
    const char
        *kind; /* or the name on a line for frames; "" if none. Equal kinds are the same pointer */
    const char *label;  /* for locks whose waiters' addresses tell nothing; or NULL */
    bool may_be_lock;   /* what it decides is an unclassified wait */
    bool by_lock_call;  /* it asks for a call that takes or releases a lock */
    bool native_only;   /* a built-in line on frames that names no language */
    const char *source; /* the file's name, or "built-in" */
    unsigned line;
    const char *text;
    VECTOR(struct condition) conditions; /* all must hold */
};

struct rule_list {
    struct rule *items;
    size_t count, capacity;
};

/* What a line can say of a frame. */
enum frame_role {
    ROLE_LIBRARY,      /* it is not the program's own */
    ROLE_SYSTEM,       /* nor is it, if one that is lies above it */
    ROLE_STARTER,      /* it only starts a thread */
    ROLE_RUNTIME,      /* it enters a runtime */
    ROLE_LOCKING,      /* it takes or releases a lock */
    ROLE_INTERPRETER,  /* it only runs a script, whose own frames stand for it */
    ROLE_PROGRESS,     /* it is in some MPI call, if the stack is cut above it */
    ROLE_HELPER_ENTRY, /* a thread that begins in it is a library's own */
    ROLE_LOADER,       /* it fetches input for a step of training */
    ROLE_RANK_THREAD,  /* a thread that is in it is a rank of its own */
    ROLE_WAITING,      /* it only waits or wakes, on behalf of its caller */
};
#define ROLE_COUNT (ROLE_WAITING + 1)

struct rules {
    struct rule_list samples; /* the first that holds decides; the last always holds */
    struct rule_list frames[ROLE_COUNT];
    size_t frame_conditions;
    struct table strings;
    /* Optional, when many analyses use these rules: what each frame's names have matched. */
    struct table *known_matches;
};

/*
 * The user's rules, unless `text` is NULL, ahead of the built-in ones. A bad one is an ERROR_USAGE
 * that begins "SOURCE:LINE: ".
 */
MUST_CHECK struct error *rules_create(const char *text, const char *source, struct rules **rules);
void rules_destroy(struct rules *rules);

/* ERROR_USAGE, naming the kinds that exist, unless some sample could be of CATEGORY[/KIND]. */
MUST_CHECK struct error *rules_find_kind(const struct rules *rules, const char *text,
                                         enum category *category, const char **kind);
