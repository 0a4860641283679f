#include "aggregate/analysis/roles.h"

#include "base/mpi.h"
#include "base/text.h"

#include <inttypes.h>

#define MOST_ANCESTORS 32 /* a recording's parents may form a loop */
#define NAMES_SHOWN 5
#define MOST_NOTED 20000 /* past these, a process that is left out counts once in each run */

enum role {
    ROLE_UNSEEN,
    ROLE_PLAIN,
    ROLE_RANK,
    ROLE_WORKER,   /* a descendant of a rank, which may do its work: counts while active */
    ROLE_CHILD,    /* the same, of a rank that is known to communicate */
    ROLE_LAUNCHER, /* from here on they are left out */
    ROLE_WRAPPER,
    ROLE_HELPER,
    ROLE_STACKSHOT,
};

static const char *const role_names[] = {
    [ROLE_WORKER] = "idle helper", [ROLE_LAUNCHER] = "launcher",   [ROLE_WRAPPER] = "wrapper",
    [ROLE_HELPER] = "helper",      [ROLE_STACKSHOT] = "stackshot", [ROLE_CHILD] = "helper",
};

enum evidence {
    EVIDENCE_NONE,
    EVIDENCE_LINKED, /* the first in its line to have MPI */
    EVIDENCE_CALLED, /* seen in an MPI call or a collective */
};

struct member {
    const struct process *process;
    struct known_process *known;
    enum plumbing plumbing;
    enum evidence evidence;
    enum role role;
    bool skipped, stale; /* a sample was left out of this shot, and of the one before */
    bool noted;
    struct left_out *counted_in; /* by this run, or NULL */
    /* Worked out anew whenever roles are assigned. */
    struct member *parent;
    const struct process *owner;
    enum evidence best_below;
    bool above_job;
};

/* What the processes that share a rank number have to show. */
struct rank_claim {
    enum evidence evidence;
    bool taken;
};

static struct rank_claim *claim_of(struct table *claims, uint32_t launch, int32_t rank)
{
    uint64_t key = (uint64_t)launch << 32 | (uint32_t)rank;
    return table_get(claims, &key, sizeof key, sizeof(struct rank_claim), NULL);
}

static void forget_run(struct roles *roles)
{
    VECTOR_DEINIT(&roles->members);
    VECTOR_DEINIT(&roles->numbered);
}

void roles_deinit(struct roles *roles)
{
    forget_run(roles);
    table_deinit(&roles->left_out);
    table_deinit(&roles->noted);
    VECTOR_DEINIT(&roles->kept);
    VECTOR_DEINIT(&roles->copies);
}

static bool is_candidate(const struct member *member)
{
    if (!member->process || member->process->rank == NO_RANK)
        return false;
    return member->evidence || (!member->plumbing && !(member->process->flags & PROCESS_UNDER_MPI));
}

static void member_init(struct member *member, const struct process *process)
{
    *member = (struct member){.process = process, .role = ROLE_PLAIN};
    member->plumbing = mpi_plumbing(process->name);
    if (!member->plumbing && process->executable)
        member->plumbing = mpi_plumbing(process->executable);
    if (!member->plumbing && (process->flags & (PROCESS_MPI | PROCESS_UNDER_MPI)) == PROCESS_MPI)
        member->evidence = EVIDENCE_LINKED;
}

static struct verdict classify(struct roles *roles, const struct sample *sample)
{
    struct sample facts = *sample;
    facts.stack = catalog_stack(roles->catalog, facts.stack);
    return classifier_judge(roles->classifier, &facts);
}

static void note_sample(struct roles *roles, const struct sample *sample)
{
    const struct process *process = sample->thread->process;
    struct member *member = VECTOR_AT(&roles->members, process->slot);
    if (!member->process) {
        member_init(member, process);
        roles->changed = true;
    }
    if (process->rank == NO_RANK || member->evidence == EVIDENCE_CALLED || !sample->stack ||
        member->plumbing == PLUMBING_LAUNCHER)
        return;
    const struct stack *stack = catalog_stack(roles->catalog, sample->stack);
    if (classifier_site(roles->classifier, stack, CATEGORY_USER)->communication) {
        member->evidence = EVIDENCE_CALLED;
        roles->changed = true;
    }
}

static void link_parents(struct roles *roles)
{
    struct table by_pid = {0};
    VECTOR_FOR_EACH (member, &roles->members)
        if (member->process)
            *(struct member **)table_get(&by_pid, &member->process->pid, sizeof(int32_t),
                                         sizeof(void *), NULL) = member;
    VECTOR_FOR_EACH (member, &roles->members) {
        struct member **parent =
            member->process ? table_find(&by_pid, &member->process->parent, sizeof(int32_t)) : NULL;
        member->parent = parent && *parent != member ? *parent : NULL;
        member->best_below = EVIDENCE_NONE;
        member->above_job = false;
        member->owner = NULL;
    }
    table_deinit(&by_pid);
}

/* torchrun is often just "python", and under srun it has a rank of its own. */
static void find_launchers(struct roles *roles)
{
    VECTOR_FOR_EACH (member, &roles->members) {
        struct member *parent = member->parent;
        if (parent && member->process->flags & PROCESS_ELASTIC &&
            !(parent->process->flags & (PROCESS_ELASTIC | PROCESS_RANK_LOST))) {
            parent->plumbing = PLUMBING_LAUNCHER;
            parent->evidence = EVIDENCE_NONE;
        }
    }
}

static void mark_ancestors(const struct member *member)
{
    struct member *ancestor = member->parent;
    for (int depth = 0; ancestor && depth < MOST_ANCESTORS; depth++, ancestor = ancestor->parent) {
        ancestor->above_job = true;
        if (member->evidence > ancestor->best_below)
            ancestor->best_below = member->evidence;
    }
}

static bool descends_from_job(const struct member *member, bool or_launcher)
{
    struct member *ancestor = member->parent;
    for (int depth = 0; ancestor && depth < MOST_ANCESTORS; depth++, ancestor = ancestor->parent) {
        if (or_launcher
                ? is_candidate(ancestor) || ancestor->plumbing == PLUMBING_LAUNCHER
                : is_candidate(ancestor) && ancestor->process->rank == member->process->rank)
            return true;
    }
    return false;
}

static enum role role_of_candidate(const struct member *member, const struct rank_claim *claim)
{
    if (member->best_below > member->evidence)
        return ROLE_WRAPPER;
    if (member->evidence)
        return ROLE_RANK;
    if (claim->evidence)
        return ROLE_HELPER;
    return descends_from_job(member, false) ? ROLE_WORKER : ROLE_RANK;
}

/* Someone who names only a launcher or a helper wants to see just that. */
static enum role role_of_other(const struct member *member, bool any_rank, bool children)
{
    bool numbered = member->process->rank != NO_RANK, in_job = any_rank || children;
    if (member->plumbing == PLUMBING_LAUNCHER)
        return in_job ? ROLE_LAUNCHER : ROLE_PLAIN;
    if (member->plumbing == PLUMBING_STACKSHOT && (any_rank || (numbered && children)))
        return ROLE_STACKSHOT;
    /* A program that is started without mpirun starts a daemon of its own. */
    if (member->above_job && !member->evidence && (any_rank || member->plumbing))
        return ROLE_WRAPPER;
    if (any_rank && (descends_from_job(member, false) || (numbered && !member->plumbing)))
        return ROLE_HELPER;
    if (member->plumbing && numbered && in_job)
        return ROLE_WRAPPER;
    return any_rank && descends_from_job(member, true) ? ROLE_HELPER : ROLE_PLAIN;
}

/* Once the ranks are known. A launcher or a wrapper of other ranks is no part of one. */
static void adopt(struct member *member)
{
    if (member->role != ROLE_WORKER && member->role != ROLE_HELPER)
        return;
    const struct member *ancestor = member->parent;
    for (int depth = 0; ancestor && depth < MOST_ANCESTORS; depth++, ancestor = ancestor->parent) {
        if (ancestor->role == ROLE_RANK) {
            member->owner = ancestor->process;
            member->role = member->role == ROLE_HELPER ? ROLE_CHILD : ROLE_WORKER;
            return;
        }
    }
}

static bool counts_while_active(enum role role)
{
    return role == ROLE_WORKER || role == ROLE_CHILD;
}

static void publish(const struct member *member)
{
    if (!member->known)
        return;
    member->known->rank = member->role == ROLE_RANK ? member->process->rank : NO_RANK;
    member->known->mpi |= member->role == ROLE_RANK && member->evidence;
}

static bool has_job(const struct roles *roles)
{
    VECTOR_FOR_EACH (member, &roles->members)
        if (member->process && (member->process->rank != NO_RANK || member->role != ROLE_PLAIN ||
                                member->plumbing == PLUMBING_LAUNCHER))
            return true;
    return false;
}

static void assign_roles(struct roles *roles)
{
    struct table claims = {0};
    link_parents(roles);
    find_launchers(roles);
    VECTOR_FOR_EACH (member, &roles->members) {
        if (is_candidate(member)) {
            struct rank_claim *claim =
                claim_of(&claims, member->process->launch, member->process->rank);
            claim->evidence =
                member->evidence > claim->evidence ? member->evidence : claim->evidence;
        }
        if (is_candidate(member) || (member->plumbing == PLUMBING_LAUNCHER && roles->run->children))
            mark_ancestors(member);
    }
    VECTOR_FOR_EACH (member, &roles->members) {
        const struct process *process = member->process;
        if (!process)
            continue;
        member->role =
            is_candidate(member)
                ? role_of_candidate(member, claim_of(&claims, process->launch, process->rank))
                : role_of_other(member, table_count(&claims), roles->run->children);
        publish(member);
    }
    VECTOR_FOR_EACH (member, &roles->members)
        adopt(member);
    table_deinit(&claims);
}

static void note_left_out(struct roles *roles, struct member *member)
{
    struct table *strings = &roles->catalog->strings;
    const struct process *process = member->process;
    const char *key[] = {table_intern(strings, process->name), role_names[member->role]};
    uint64_t identity[] = {(uintptr_t)key[0], (uintptr_t)table_intern(strings, roles->run->host),
                           (uint32_t)process->pid, process->start_ticks};
    member->noted = true;
    if (table_find(&roles->noted, identity, sizeof identity))
        return;
    if (table_count(&roles->noted) < MOST_NOTED)
        table_get(&roles->noted, identity, sizeof identity, 0, NULL);
    struct left_out *group = table_get(&roles->left_out, key, sizeof key, sizeof *group, NULL);
    *group = (struct left_out){key[0], key[1], group->processes + 1};
    member->counted_in = group;
}

/* A loader's worker that waits within a fetch, as for a remote file, holds its rank up. */
static bool is_resting(struct roles *roles, const struct sample *sample)
{
    struct verdict verdict = classify(roles, sample);
    return verdict.category == CATEGORY_IDLE && !(verdict.site && verdict.site->loading);
}

static void keep_or_skip(struct roles *roles, const struct sample *sample)
{
    struct member *member = &roles->members.items[sample->thread->process->slot];
    if (member->role >= ROLE_LAUNCHER ||
        (counts_while_active(member->role) && is_resting(roles, sample))) {
        member->skipped = true;
        if (!member->noted)
            note_left_out(roles, member);
        return;
    }
    /* A rank's child that has worked is in the report after all. */
    if (counts_while_active(member->role)) {
        if (member->counted_in && !--member->counted_in->processes)
            table_remove(&roles->left_out, member->counted_in);
        member->counted_in = NULL;
        member->noted = true;
    }
    /* It may repeat a sample that was left out. */
    if (member->stale && sample->repeated) {
        struct sample *copy = &roles->copies.items[roles->copies.count++];
        *copy = *sample;
        copy->repeated = false;
        sample = copy;
    }
    roles->kept.items[roles->kept.count++] = sample;
}

static const struct event *filter_shot(struct roles *roles, const struct shot *shot)
{
    for (size_t i = 0; i < shot->count; i++)
        if (!shot->samples[i]->repeated ||
            !VECTOR_AT(&roles->members, shot->samples[i]->thread->process->slot)->process)
            note_sample(roles, shot->samples[i]);
    if (roles->changed && has_job(roles))
        assign_roles(roles);
    roles->changed = false;
    VECTOR_FOR_EACH (member, &roles->members) {
        member->stale = member->skipped;
        member->skipped = false;
    }
    roles->kept.count = roles->copies.count = 0;
    VECTOR_RESERVE(&roles->kept, shot->count);
    VECTOR_RESERVE(&roles->copies, shot->count);
    for (size_t i = 0; i < shot->count; i++)
        keep_or_skip(roles, shot->samples[i]);
    if (shot->count && !roles->kept.count)
        return NULL;
    roles->kept_any = true;
    roles->shot = *shot;
    roles->shot.count = roles->kept.count;
    roles->shot.samples = roles->kept.items;
    roles->event = (struct event){EVENT_SHOT, .shot = &roles->shot};
    return &roles->event;
}

/* A command that a wrapper ran before or after the MPI program only held that one's number. */
static void clear_borrowed_ranks(struct roles *roles)
{
    struct table claims = {0};
    VECTOR_FOR_EACH (known, &roles->numbered)
        if ((*known)->mpi)
            claim_of(&claims, (*known)->launch, (*known)->rank)->taken = true;
    VECTOR_FOR_EACH (known, &roles->numbered)
        if (!(*known)->mpi && claim_of(&claims, (*known)->launch, (*known)->rank)->taken)
            (*known)->rank = NO_RANK;
    table_deinit(&claims);
}

const struct event *roles_filter(struct roles *roles, const struct event *event)
{
    if (event->type == EVENT_SHOT)
        return filter_shot(roles, event->shot);
    if (event->type == EVENT_RUN_BEGIN) {
        roles->run = event->run;
    } else if (event->type == EVENT_RUN_END) {
        clear_borrowed_ranks(roles);
        forget_run(roles);
    } else if (event->type == EVENT_PROCESS_END) {
        *VECTOR_AT(&roles->members, event->process->slot) = (struct member){0};
        roles->changed = true;
    } else if (event->type == EVENT_USAGE) {
        enum role role = VECTOR_AT(&roles->members, event->usage->process->slot)->role;
        if (role >= ROLE_LAUNCHER || (counts_while_active(role) && event->usage->thread))
            return NULL;
    }
    return event;
}

bool roles_is_rank(const struct roles *roles, const struct process *process)
{
    return roles->members.items[process->slot].role == ROLE_RANK;
}

const struct process *roles_owner(const struct roles *roles, const struct process *process)
{
    return roles->members.items[process->slot].owner;
}

void roles_attach(struct roles *roles, const struct process *process, struct known_process *known)
{
    struct member *member = VECTOR_AT(&roles->members, process->slot);
    if (member->known == known)
        return;
    member->known = known;
    known->ranks = process->ranks;
    known->launch = process->launch;
    known->rank_lost = process->flags & PROCESS_RANK_LOST;
    publish(member);
    if (process->rank != NO_RANK)
        VECTOR_PUSH(&roles->numbered, known);
}

char *roles_left_out_text(const struct roles *roles)
{
    char *text = NULL;
    size_t shown = 0;
    uint64_t more = 0;
    TABLE_FOR_EACH (const struct left_out, group, &roles->left_out) {
        if (shown++ >= NAMES_SHOWN) {
            more += group->processes;
            continue;
        }
        AUTO_FREE char *part = group->processes == 1
                                   ? xstrdup(group->name)
                                   : xasprintf("%" PRIu64 " %s", group->processes, group->name);
        AUTO_FREE char *role = xasprintf("(%s)", group->role);
        text_append(&text, ", ", part);
        if (group->role != role_names[ROLE_STACKSHOT])
            text_append(&text, " ", role);
    }
    AUTO_FREE char *rest = xasprintf("%" PRIu64 " more", more);
    if (more)
        text_append(&text, " and ", rest);
    return text;
}

bool roles_warn(const struct roles *roles, struct warnings *warnings)
{
    AUTO_FREE char *text = roles_left_out_text(roles);
    if (text && !roles->kept_any)
        warnings_add(warnings,
                     "no rank was found, only %s. The ranks may be on other hosts, or children of "
                     "slurmstepd: use --job, or --name on their hosts",
                     text);
    return text && !roles->kept_any;
}
