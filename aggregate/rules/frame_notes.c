#include "aggregate/rules/frame_notes.h"

#include "base/text.h"

#include <ctype.h>
#include <string.h>

void frame_cache_deinit(struct frame_cache *cache)
{
    table_deinit(&cache->by_names);
    table_deinit(&cache->lock_classes);
    VECTOR_DEINIT(&cache->by_id);
}

static void match_frame(const struct rule_list *list, const struct frame *frame,
                        const struct name_words *own, const struct name_words *called,
                        uint8_t *matches)
{
    VECTOR_FOR_EACH (rule, list) {
        VECTOR_FOR_EACH (condition, &rule->conditions) {
            const struct fact *fact = condition->fact;
            if (!fact->of_frame && !fact->words)
                continue;
            /* A script's `read` or `__init__` is not the C library's: the line must not hold. */
            if (rule->native_only && frame->language != LANGUAGE_NATIVE) {
                matches[condition->index] = condition->negated ? MATCH_ITSELF : 0;
                continue;
            }
            if (fact->words ? condition_matches_words(condition, own)
                            : condition_matches_name(condition, fact->of_frame(frame)))
                matches[condition->index] |= MATCH_ITSELF;
            if (fact->callee && (fact->words ? condition_matches_words(condition, called)
                                             : condition_matches_name(condition, frame->callee)))
                matches[condition->index] |= MATCH_CALLEE;
        }
    }
}

static void match_all(const struct rules *rules, const struct frame *frame,
                      const struct name_words *own, const struct name_words *called,
                      uint8_t *matches)
{
    uint8_t *known = NULL;
    bool added = true;
    if (rules->known_matches) {
        /* Clean texts have no newline. */
        const char *texts[] = {frame->callee, frame->file,
                               frame->module ? frame->module->path : NULL,
                               frame->module ? frame->module->name : NULL};
        AUTO_FREE char *key =
            xasprintf("%u %u %s", frame->language, frame->flags & FRAME_NAMELESS, frame->function);
        for (size_t i = 0; i < ARRAY_LENGTH(texts); i++)
            text_append(&key, "\n", texts[i] ? texts[i] : "\t");
        known = table_get(rules->known_matches, key, strlen(key), rules->frame_conditions, &added);
    }
    if (!added) {
        memcpy(matches, known, rules->frame_conditions);
        return;
    }
    match_frame(&rules->samples, frame, own, called, matches);
    for (enum frame_role role = 0; role < ROLE_COUNT; role++)
        match_frame(&rules->frames[role], frame, own, called, matches);
    if (known)
        memcpy(known, matches, rules->frame_conditions);
}

static const struct rule *first_line(const struct rule_list *list, const uint8_t *matches,
                                     enum match match)
{
    VECTOR_FOR_EACH (rule, list) {
        bool holds = true;
        VECTOR_FOR_EACH (condition, &rule->conditions)
            holds &= ((matches[condition->index] & match) != 0) != condition->negated;
        if (holds)
            return rule;
    }
    return NULL;
}

/* PMPI_Allreduce, ompi_allreduce_f and mpi_allreduce_f08ts_ are all MPI_Allreduce. */
static const char *mpi_routine(struct table *strings, const char *function)
{
    static const char *const suffixes[] = {"@plt", "_", "_", "_f08ts", "_f08", "_f"};
    const char *prefix = strcasestr(
        function + (text_starts_with(function, "ompi_mpi_") ? strlen("ompi_") : 0), "mpi_");
    if (!prefix || !prefix[4])
        return table_intern(strings, function);
    AUTO_FREE char *name = xasprintf("MPI_%s", prefix + 4);
    for (char *c = name + 4; *c; c++)
        *c = (char)(c == name + 4 ? toupper((unsigned char)*c) : tolower((unsigned char)*c));
    for (size_t i = 0; i < ARRAY_LENGTH(suffixes); i++)
        if (text_ends_with(name, suffixes[i]))
            name[strlen(name) - strlen(suffixes[i])] = 0;
    return table_intern(strings, name);
}

static struct runtime_call find_runtime(struct rules *rules, const uint8_t *matches,
                                        enum match match, const char *function)
{
    const struct rule *line = first_line(&rules->frames[ROLE_RUNTIME], matches, match);
    if (!line || !function)
        return (struct runtime_call){0};
    /* NCCL, like MPI, has a second name for each routine, for profilers. */
    function += text_starts_with(function, "pnccl");
    return (struct runtime_call){line->kind, strcmp(line->kind, RUNTIME_MPI)
                                                 ? table_intern(&rules->strings, function)
                                                 : mpi_routine(&rules->strings, function)};
}

static const struct lock_class *class_of(struct frame_cache *cache, const char *function,
                                         const struct name_words *words, const struct frame *frame)
{
    AUTO_FREE char *scope = words->scope_length ? xstrndup(function, words->scope_length) : NULL;
    struct lock_class class = {table_intern(&cache->rules->strings, scope),
                               scope && (words->constructor || strchr(scope, '<'))};
    const void *key[] = {class.name, scope ? NULL : frame->module};
    bool added;
    struct lock_class *kept =
        table_get(&cache->lock_classes, key, sizeof key, sizeof *kept, &added);
    if (added)
        *kept = class;
    return kept;
}

static bool is_kind_of_lock(const char *word)
{
    static const char *const kinds[] = {"mutex",   "mtx",  "shared", "exclusive", "read",   "write",
                                        "acquire", "take", "impl",   "internal",  "helper", "it"};
    for (size_t i = 0; i < ARRAY_LENGTH(kinds); i++)
        if (!strcmp(word, kinds[i]))
            return true;
    return false;
}

static void study(struct frame_cache *cache, const struct frame *frame, struct frame_notes *notes)
{
    struct rules *rules = cache->rules;
    const struct rule_list *lines = rules->frames;
    uint8_t *matches = notes->matches;
    struct name_words own, called;
    name_words_split(frame->flags & FRAME_NAMELESS ? NULL : frame->function, &own);
    name_words_split(frame->callee, &called);
    match_all(rules, frame, &own, &called, matches);

    notes->library = first_line(&lines[ROLE_LIBRARY], matches, MATCH_ITSELF);
    notes->system = first_line(&lines[ROLE_SYSTEM], matches, MATCH_ITSELF);
    notes->starter = first_line(&lines[ROLE_STARTER], matches, MATCH_ITSELF);
    notes->interpreter = first_line(&lines[ROLE_INTERPRETER], matches, MATCH_ITSELF);
    notes->waiting = first_line(&lines[ROLE_WAITING], matches, MATCH_ITSELF);
    notes->locking = first_line(&lines[ROLE_LOCKING], matches, MATCH_ITSELF);
    notes->calls_locking = frame->callee && first_line(&lines[ROLE_LOCKING], matches, MATCH_CALLEE);
    notes->progress = first_line(&lines[ROLE_PROGRESS], matches, MATCH_ITSELF);
    notes->rank = first_line(&lines[ROLE_RANK_THREAD], matches, MATCH_ITSELF);
    const struct rule *loader = first_line(&lines[ROLE_LOADER], matches, MATCH_ITSELF);
    notes->loader = loader ? loader->kind : NULL;
    const struct rule *helper = first_line(&lines[ROLE_HELPER_ENTRY], matches, MATCH_ITSELF);
    notes->helper = helper ? helper->kind : NULL;
    /* A closure within a lock call is its helper, and no lock call itself. */
    notes->closure = own.closure;
    notes->waiting |= own.closure && notes->locking;
    notes->locking &= !own.closure;
    notes->calls_locking &= !called.closure;
    notes->names_what_it_locks = notes->locking && !notes->library && !notes->waiting &&
                                 !own.class.count && own.function.count > 1 &&
                                 !strcmp(own.function.items[0], "lock") &&
                                 !is_kind_of_lock(own.function.items[1]);
    /* A stripped driver is entered at many addresses, which tell no more than its name. */
    bool nameless = frame->flags & FRAME_NAMELESS && frame->module;
    notes->enters = find_runtime(rules, matches, MATCH_ITSELF,
                                 nameless ? frame->module->name : frame->function);
    notes->calls = find_runtime(rules, matches, MATCH_CALLEE, frame->callee);
    if (notes->locking && !notes->library)
        notes->lock_class = class_of(cache, frame->function, &own, frame);
    if (notes->calls_locking && !first_line(&lines[ROLE_LIBRARY], matches, MATCH_CALLEE))
        notes->called_lock_class = class_of(cache, frame->callee, &called, frame);
}

const struct frame_notes *frame_cache_get(struct frame_cache *cache, const struct frame *frame)
{
    const struct frame_notes **known = VECTOR_AT(&cache->by_id, frame->id);
    if (*known)
        return *known;
    /* Many frames differ only in their address, and matching is the costly part. */
    const void *key[] = {frame->function, frame->callee, frame->module, frame->file};
    bool added;
    struct frame_notes *notes = table_get(&cache->by_names, key, sizeof key,
                                          sizeof *notes + cache->rules->frame_conditions, &added);
    if (added)
        study(cache, frame, notes);
    return *known = notes;
}
