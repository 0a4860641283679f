/*
 * Whatever a program writes into the table of --count-locks must make a recording that reads, and a
 * report. The input is a list of writes: a set, an item, a byte within it, and the value.
 */
/* fuzz runs: 400 */
#include "aggregate/recording/recording.h"
#include "base/clock.h"
#include "sampler/counts/stage.h"
#include "tests/fuzz/reported.h"

#include <string.h>
#include <sys/mman.h>

#define ITEMS 8

struct write {
    uint8_t set, item, place, value;
};

/* An item past those that can be written sets how many are used. */
#define WRITE_IN(set, write)                                                                \
    ((write).item < 250                                                                     \
         ? (void)(((uint8_t *)&(set)                                                        \
                       .items[(write).item % ITEMS])[(write).place % sizeof *(set).items] = \
                      (write).value)                                                        \
         : (void)((set).used = (uint32_t)(write).value << (write).place % 32))

/* Something valid, for the writes to spoil. */
static void fill(struct lock_table *table)
{
    table->magic = LOCK_MAGIC;
    table->programs.used = table->modules.used = table->frames.used = table->locks.used =
        table->counts.used = table->misuses.used = ITEMS - 1;
    for (uint32_t id = 1; id < ITEMS; id++) {
        if (id % 2)
            memcpy(table->modules.items[id].path, "/bin/true", sizeof "/bin/true");
        table->frames.items[id] =
            (struct table_frame){.address = id, .module = id, .callee = id - 1};
        table->locks.items[id] = (struct table_lock){.kind = id % COUNTED_KINDS,
                                                     .home = id % 4,
                                                     .made = id / 2,
                                                     .module = id,
                                                     .address = id};
        table->counts.items[id] = (struct table_count){
            .key = {id, id}, .figures = {.acquisitions = id, .timed_holds = id, .waits = 1}};
        table->misuses.items[id] = (struct table_misuse){
            .kind = id % MISUSE_KINDS, .locks = {id, 1}, .stacks = {id, 1, 2}, .times = 1};
    }
}

static void apply(struct lock_table *table, struct write write)
{
    switch (write.set % 6) {
    case 0:
        table->gaps = write.value;
        WRITE_IN(table->programs, write);
        break;
    case 1:
        WRITE_IN(table->modules, write);
        break;
    case 2:
        WRITE_IN(table->frames, write);
        break;
    case 3:
        WRITE_IN(table->locks, write);
        break;
    case 4:
        WRITE_IN(table->counts, write);
        break;
    default:
        WRITE_IN(table->misuses, write);
    }
}

static void record(const struct lock_table *table, int fd)
{
    struct recording_writer *writer = recording_writer_create(fd, "counts");
    struct image_cache *images = image_cache_create();
    struct symbolizer *symbolizer = symbolizer_create(&(struct symbolizer_options){0});
    struct lock_segment segment = {table, .created_ns = clock_now()};
    struct count_stage stage;
    count_stage_init(&stage, &segment, images, symbolizer, recording_writer_sink(writer));
    if (SINK_SEND(&stage.sink, EVENT_RUN_BEGIN, run, &(struct run){0}) ||
        SINK_SEND(&stage.sink, EVENT_RUN_END, end, &(struct run_end){0}))
        abort();
    count_stage_deinit(&stage);
    symbolizer_destroy(symbolizer);
    image_cache_destroy(images);
    recording_writer_destroy(writer);
}

static struct error *read_or_abort(const void *data, size_t size, int unused, const char *label,
                                   struct sink *sink)
{
    (void)unused;
    struct lock_table *table =
        mmap(NULL, sizeof *table, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    fill(table);
    for (size_t i = 0; i < size / sizeof(struct write); i++)
        apply(table, ((const struct write *)data)[i]);
    AUTO_CLOSE int fd = memfd_create("counts", 0);
    record(table, fd);
    munmap(table, sizeof *table);
    lseek(fd, 0, SEEK_SET);
    if (recording_read(fd, label, sink))
        abort();
    return NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    report_on(read_or_abort, data, size);
    return 0;
}
