/* The interface to a target: with a live process behind it, and with saved bytes. */
#include "sampler/proc/descriptor_limit.h"
#include "tests/unit/support/own_stack.h"
#include "tests/unit/support/unit.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>

TEST(a_scattered_read_ends_at_the_first_hole)
{
    const struct target_reader *self = LIVE_TARGET(getpid(), getpid());
    size_t page = arch_page_size();
    char *pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memset(pages, 'x', page);
    mprotect(pages + page, page, PROT_NONE);
    uint64_t hole = (uintptr_t)pages + page;
    char bytes[16] = "";
    struct memory_range ranges[] = {{(uintptr_t) "abc", 3}, {hole - 2, 4}, {(uintptr_t) "def", 3}};
    assert_int_equal(target_read_ranges(self, ranges, 3, bytes), 5);
    assert_string_equal(bytes, "abcxx");
    assert_int_equal(target_read(self, hole, bytes, 1), 0);
    assert_int_equal(errno, EFAULT);
    munmap(pages, 2 * page);
}

TEST(a_thread_that_has_gone_is_read_through_its_process)
{
    const struct target_reader *self = LIVE_TARGET(getpid(), INT32_MAX);
    char byte;
    struct maps maps = {0};
    struct target_identity identity = {0};
    AUTO_FREE pid_t *tids = NULL;
    size_t count;
    assert_true(target_read_exactly(self, (uintptr_t) "a", &byte, 1));
    assert_true(target_read_maps(self, MAPS_CODE, &maps));
    assert_true(target_still_maps(self, maps.mappings.items));
    maps_deinit(&maps);
    assert_true(target_identify(self, &identity));
    assert_int_equal(identity.user.uid, geteuid());
    assert_true(target_read_threads(self, &tids, &count) && count == 1 && tids[0] == getpid());
    assert_int_equal(target_read(LIVE_TARGET(INT32_MAX, INT32_MAX), 0, &byte, 1), 0);
    assert_int_equal(errno, ESRCH);
}

/* The maps and the mapped bytes, as a core file would hold them. */
struct saved {
    char maps[65536];
    struct maps all;
    uint8_t *bytes[1024]; /* for each of `all` that has a path */
};

static void save(struct saved *saved)
{
    FILE *file = fopen("/proc/self/maps", "re");
    assert_true(file && fread(saved->maps, 1, sizeof saved->maps - 1, file) && !fclose(file));
    maps_parse(xstrdup(saved->maps), MAPS_ALL, &saved->all);
    assert_true(saved->all.mappings.count <= ARRAY_LENGTH(saved->bytes));
    VECTOR_FOR_EACH (mapping, &saved->all.mappings) {
        size_t size = mapping->kind == MAPPING_ANONYMOUS ? 0 : mapping->end - mapping->start;
        uint8_t *copy = saved->bytes[mapping - saved->all.mappings.items] = xcalloc(size + 1, 1);
        target_read(LIVE_TARGET(getpid(), getpid()), mapping->start, copy, size);
    }
}

static size_t read_saved(const struct target_reader *target, const struct memory_range *ranges,
                         size_t count, void *bytes)
{
    const struct saved *saved = target->context;
    size_t done = 0;
    errno = EFAULT;
    for (size_t i = 0; i < count; i++) {
        for (uint64_t at = ranges[i].address; at < ranges[i].address + ranges[i].size; at++) {
            const struct mapping *mapping = maps_find(&saved->all, at);
            if (!mapping || mapping->kind == MAPPING_ANONYMOUS)
                return done;
            ((uint8_t *)bytes)[done++] =
                saved->bytes[mapping - saved->all.mappings.items][at - mapping->start];
        }
    }
    return done;
}

static bool read_saved_maps(const struct target_reader *target, enum maps_filter filter,
                            struct maps *maps)
{
    maps_parse(xstrdup(((const struct saved *)target->context)->maps), filter, maps);
    return true;
}

TEST(saved_bytes_without_a_pid_give_the_same_walk)
{
    static const struct target_operations operations = {.read = read_saved,
                                                        .read_maps = read_saved_maps};
    static struct saved saved;
    static struct own_stack stack;
    static struct own_unwinder live;
    static struct walk walk;
    own_stack_capture(&stack);
    save(&saved);
    own_unwinder_init(&live);
    const struct walk *expected = own_walk(&live, &stack, ALL_REGISTERS);

    struct image_cache *cache = image_cache_create();
    struct space *space =
        space_create(cache, &(struct target_reader){.operations = &operations, .context = &saved});
    unwinder_walk(live.unwinder, space, &stack.registers, &stack.piece, 1, &walk);
    assert_int_equal(walk.end, STACK_ROOT);
    assert_int_equal(walk.depth, expected->depth);
    for (uint32_t i = 0; i < walk.depth; i++) {
        assert_int_equal(walk.frames[i].address, expected->frames[i].address);
        assert_string_equal(walk.frames[i].image->path, expected->frames[i].image->path);
    }
    space_destroy(space);
    image_cache_destroy(cache);
    own_unwinder_deinit(&live);
    for (size_t i = 0; i < saved.all.mappings.count; i++)
        free(saved.bytes[i]);
    maps_deinit(&saved.all);
}

TEST(a_set_uid_program_counts_as_the_user_who_started_it)
{
    struct credentials user;
    assert_true(credentials_parse("Name:\tUid: 0\nUid:\t7\t0\t0\t0\nGid:\t8\t0\t0\t0\n"
                                  "Groups:\t4 27 \nNStgid:\t9\nCapEff:\t000001ffffffffff\n",
                                  &user));
    assert_true(user.uid == 7 && user.gid == 8 && !user.capabilities);
    assert_true(user.group_count == 2 && user.groups[1] == 27);
    assert_true(credentials_permit(&user, &(struct stat){.st_gid = 27, .st_mode = 0640}, S_IROTH));
    assert_false(credentials_permit(&user, &(struct stat){.st_gid = 27, .st_mode = 0604}, S_IROTH));
    assert_false(credentials_parse("\nUid:\t7\t0\nGid:\t8\t0\t0\t0\n", &user));
}

TEST(a_read_that_fails_for_want_of_descriptors_is_told)
{
    struct rlimit limit;
    struct maps maps;
    assert_null(descriptor_limit_take_warning());
    getrlimit(RLIMIT_NOFILE, &limit);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, limit.rlim_max});
    bool read = target_read_maps(LIVE_TARGET(getpid(), getpid()), MAPS_CODE, &maps);
    setrlimit(RLIMIT_NOFILE, &limit);
    assert_false(read);
    AUTO_FREE char *warning = descriptor_limit_take_warning();
    assert_true(warning && strstr(warning, "ran out of file descriptors"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_scattered_read_ends_at_the_first_hole),
        cmocka_unit_test(a_thread_that_has_gone_is_read_through_its_process),
        cmocka_unit_test(saved_bytes_without_a_pid_give_the_same_walk),
        cmocka_unit_test(a_set_uid_program_counts_as_the_user_who_started_it),
        cmocka_unit_test(a_read_that_fails_for_want_of_descriptors_is_told),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
