#include "sampler/probes/python/thread_names.h"

#include "base/text.h"
#include "sampler/probes/python/states.h"
#include "sampler/probes/python/strings.h"

#define MOST_BATCHES_BETWEEN_SEARCHES 100

void thread_names_deinit(struct thread_names *names)
{
    VECTOR_DEINIT(&names->threads);
}

static uint64_t find_active(const struct python_runtime *runtime,
                            const struct target_reader *target)
{
    const struct python_layout *layout = &runtime->layout;
    /* The main interpreter is the last. */
    uint64_t interpreter = 0, next = read_word(target, runtime->addresses.interpreters);
    for (size_t i = 0; next && i < PYTHON_MOST_INTERPRETERS; i++) {
        interpreter = next;
        next = read_word(target, interpreter + layout->at[INTERPRETER_NEXT]);
    }
    uint64_t modules = read_word(target, interpreter + layout->at[INTERPRETER_MODULES]);
    return python_attribute(layout, target, python_dict_get(layout, target, modules, "threading"),
                            "_active");
}

static int compare_hashes(const void *left, const void *right)
{
    uint64_t a = ((const struct python_item *)left)->hash;
    uint64_t b = ((const struct python_item *)right)->hash;
    return (a > b) - (a < b);
}

static void list_threads(struct thread_names *names, const struct python_runtime *runtime,
                         const struct target_reader *target)
{
    /* Many programs never import the module. */
    if (!names->active && names->batch >= names->next_search) {
        names->active = find_active(runtime, target);
        names->searches += names->searches < MOST_BATCHES_BETWEEN_SEARCHES;
        names->next_search = names->batch + names->searches;
    }
    names->threads.count = 0;
    python_dict_items(&runtime->layout, target, names->active, &names->threads);
    VECTOR_SORT(&names->threads, compare_hashes);
}

char *thread_names_find(struct thread_names *names, const struct python_runtime *runtime,
                        const struct target_reader *target, unsigned batch, uint64_t pthread)
{
    const struct python_layout *layout = &runtime->layout;
    if (names->batch != batch) {
        names->batch = batch;
        list_threads(names, runtime, target);
    }
    /* Each key is a pthread_t, and an integer below 2 to the 61 is its own hash. */
    const struct python_item *item =
        names->threads.count ? bsearch(&(struct python_item){.hash = pthread}, names->threads.items,
                                       names->threads.count, sizeof *item, compare_hashes)
                             : NULL;
    uint64_t object = item ? python_attribute(layout, target, item->value, "_name") : 0;
    AUTO_FREE char *name = object ? python_string_read(layout, target, object) : NULL;
    /* It may have been renamed meanwhile. A dummy stands for a thread that Python did not start. */
    if (!name || !*name || text_starts_with(name, "Dummy-") ||
        python_attribute(layout, target, item->value, "_name") != object)
        return NULL;
    return text_clean(name);
}
