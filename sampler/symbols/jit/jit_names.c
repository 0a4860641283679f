#include "sampler/symbols/jit/jit_names.h"

#include "base/clock.h"
#include "sampler/target/files.h"

#include <sys/stat.h>

#define READ_PERIOD (100 * MILLISECOND) /* while no new address is met */
#define MOST_ADDRESSES 65536
/* Some stubs are in no listing, and a few walks are cut, whatever the user does. */
#define NOTABLE_COUNT 10
#define NOTABLE_PART 0.1

/* A search that later ones go on from. */
struct search {
    uint64_t rewrites;
    size_t searched; /* entries */
    const char *name;
};

void jit_names_deinit(struct jit_names *names)
{
    for (size_t i = 0; i < LISTING_FORMATS; i++)
        listing_deinit(&names->listings[i]);
    table_deinit(&names->addresses);
}

/* Anyone can put a file in /tmp, so only a regular one of the target's owner or root counts. */
static void read_file(struct jit_names *names, const struct image *image,
                      enum listing_format format, const char *path)
{
    struct file_access access = {
        .root_fd = image->root_fd, .user = &image->user, .trusted_links_only = true};
    struct stat status;
    AUTO_CLOSE int fd = file_open(access, path);
    if (fd >= 0 && !fstat(fd, &status) && (status.st_uid == image->user.uid || !status.st_uid))
        listing_read(&names->listings[format], format, fd);
}

static void read_files(struct jit_names *names, const struct image *image)
{
    AUTO_FREE char *map = xasprintf("/tmp/perf-%d.map", image->inner_pid);
    read_file(names, image, LISTING_PERF_MAP, map);
    if (image->jitdump)
        read_file(names, image, LISTING_JITDUMP, image->jitdump);
    names->read_at = clock_now();
}

static const char *search_on(struct search *search, const struct listing *listing, uint64_t address)
{
    if (search->rewrites != listing->rewrites)
        *search = (struct search){.rewrites = listing->rewrites};
    const struct listed_code *code = listing_find(listing, address, search->searched);
    search->searched = listing->code.count;
    if (code)
        search->name = code->name;
    return search->name;
}

const char *jit_names_find(struct jit_names *names, const struct image *image, uint64_t address,
                           uint64_t stack)
{
    if (table_count(&names->addresses) == MOST_ADDRESSES)
        table_deinit(&names->addresses);
    bool added;
    struct search *searches = table_get(&names->addresses, &address, sizeof address,
                                        LISTING_FORMATS * sizeof *searches, &added);
    if (names->read_for != stack && (added || clock_now() - names->read_at > READ_PERIOD)) {
        names->read_for = stack;
        read_files(names, image);
    }
    const char *name = NULL;
    for (size_t i = 0; i < LISTING_FORMATS && !name; i++)
        name = search_on(&searches[i], &names->listings[i], address);
    return name;
}

static bool is_notable(const struct jit_names *names, uint64_t count)
{
    return count >= NOTABLE_COUNT && count > NOTABLE_PART * (double)names->stacks;
}

char *jit_advice_on_names(const struct jit_names *names, const struct image *image)
{
    bool listed =
        names->listings[LISTING_PERF_MAP].code.count || names->listings[LISTING_JITDUMP].code.count;
    bool at_once = !listed && image->jit != JIT_OTHER;
    if (!(at_once ? names->nameless > 0 : is_notable(names, names->nameless)))
        return NULL;
    if (image->jit == JIT_JVM)
        return xasprintf("Java methods %s show as " FUNCTION_GENERATED ". For their names, run "
                         "`jcmd %d Compiler.perfmap` (JDK 17 or later), and sample again",
                         listed ? "that are newer than the perf map" : "without a perf map",
                         image->pid);
    if (image->jit == JIT_NODE)
        return xstrdup("JavaScript functions show as " FUNCTION_GENERATED
                       ". For their names, start "
                       "`node --perf-basic-prof --interpreted-frames-native-stack`");
    if (image->jit == JIT_JULIA)
        return xstrdup("Julia functions show as " FUNCTION_GENERATED ". For their names, start "
                       "`ENABLE_JITPROFILING=1 julia`");
    return xasprintf("code that process %d made as it ran shows as " FUNCTION_GENERATED ". For its "
                     "names, have its runtime write /tmp/perf-%d.map or a jitdump file",
                     image->pid, image->inner_pid);
}

char *jit_advice_on_callers(const struct jit_names *names, const struct image *image)
{
    return image->jit == JIT_JVM && is_notable(names, names->cut)
               ? xstrdup("stacks are cut in compiled Java methods. For their callers, start "
                         "`java -XX:+PreserveFramePointer`")
               : NULL;
}
