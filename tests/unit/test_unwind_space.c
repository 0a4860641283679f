/* Code that comes and goes between batches, and processes that end before their stack is walked. */
#include "base/memory.h"
#include "tests/unit/support/own_stack.h"
#include "tests/unit/support/unit.h"

#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/wait.h>
#include <unistd.h>

static struct own_stack stack, earlier;
static struct own_unwinder own;
static void *function;

static __attribute__((noinline)) void capture(void)
{
    own_stack_capture(&stack);
    __asm__ volatile("" ::: "memory");
}

static void *capture_under(const char *path, const char *name)
{
    void *library = dlopen(path, RTLD_NOW);
    assert_non_null(library);
    function = dlsym(library, name);
    ((void (*)(void (*)(void)))function)(capture);
    return library;
}

static bool has_symbol(const struct image *image, const char *name)
{
    return memmem(image->bytes, image->size, name, strlen(name)) != NULL;
}

static const struct image *assert_under(const char *name)
{
    const struct walk *walk = own_walk(&own, &stack, ALL_REGISTERS);
    assert_int_equal(walk->end, STACK_ROOT);
    assert_true(has_symbol(walk->frames[2].image, name));
    return walk->frames[2].image;
}

static void assert_changed(const struct own_stack *copy)
{
    const struct walk *walk = own_walk(&own, copy, ALL_REGISTERS);
    assert_int_equal(walk->end, STACK_CODE_CHANGED);
    assert_int_equal(walk->depth, 2);
}

static void keep_stack(void)
{
    earlier = stack;
    earlier.piece.bytes = earlier.bytes;
}

static void check_swap(const char *first, const char *second, void (*between)(void))
{
    void *library = capture_under(first, "plugin_a"), *address = function;
    assert_under("plugin_a");
    keep_stack();
    dlclose(library);
    if (between)
        between();
    library = capture_under(second, "plugin_b");
    assert_ptr_equal(function, address);
    assert_changed(&earlier);
    assert_changed(&earlier);
    assert_under("plugin_b");
    dlclose(library);
}

TEST(another_library_at_the_same_address)
{
    check_swap(BUILT_DIR "/plugin_a.so", BUILT_DIR "/plugin_b.so", NULL);
}

TEST(another_library_without_a_build_id)
{
    check_swap(BUILT_DIR "/plugin_a_no_id.so", BUILT_DIR "/plugin_b_no_id.so", NULL);
}

static char copy_path[] = "/tmp/stackshot-test-XXXXXX";

static void write_copy(const char *source)
{
    AUTO_CLOSE int from = open(source, O_RDONLY), to = open(copy_path, O_WRONLY | O_TRUNC);
    assert_true(sendfile(to, from, NULL, 1 << 20) > 0);
}

static void write_second(void)
{
    write_copy(BUILT_DIR "/plugin_b.so");
}

TEST(another_library_written_over_the_same_file)
{
    write_copy(BUILT_DIR "/plugin_a.so");
    check_swap(copy_path, copy_path, write_second);
}

TEST(libraries_that_keep_changing_stay_in_doubt)
{
    check_swap(BUILT_DIR "/plugin_a.so", BUILT_DIR "/plugin_b.so", NULL);
    void *library = capture_under(BUILT_DIR "/plugin_a.so", "plugin_a");
    for (int batch = 0; batch < 4; batch++)
        assert_changed(&stack);
    dlclose(library);
}

TEST(a_file_truncated_after_use_does_no_harm)
{
    write_copy(BUILT_DIR "/plugin_a.so");
    void *library = capture_under(copy_path, "plugin_a");
    const struct image *image = assert_under("plugin_a");
    dlclose(library);
    assert_int_equal(truncate(copy_path, 0), 0);
    assert_int_equal(*(volatile uint8_t *)&image->bytes[image->size - 1], 0);
    assert_null(image_bytes_at(image, 0x1000, 1));
}

static pid_t start_twin(void)
{
    pid_t child = fork();
    assert_true(child >= 0);
    if (child == 0)
        _exit(pause());
    return child;
}

static void end_twin(pid_t child)
{
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
}

TEST(a_process_that_has_ended_is_still_walked)
{
    void *library = capture_under(BUILT_DIR "/plugin_a.so", "plugin_a");
    pid_t child = start_twin();
    struct space *space = space_create(own.cache, LIVE_TARGET(child, child));
    end_twin(child);
    space_begin_batch(space, LIVE_TARGET(child, child));
    unwinder_walk(own.unwinder, space, &stack.registers, &stack.piece, 1, &own.walk);
    assert_int_equal(own.walk.end, STACK_ROOT);
    assert_true(has_symbol(own.walk.frames[2].image, "plugin_a"));
    space_destroy(space);
    dlclose(library);
}

static int count_descriptors(void)
{
    DIR *folder = opendir("/proc/self/fd");
    int count = 0;
    while (folder && readdir(folder))
        count++;
    assert_true(folder && closedir(folder) == 0);
    return count;
}

TEST(processes_share_images_and_descriptors)
{
    capture();
    const struct image *program = own_walk(&own, &stack, ALL_REGISTERS)->frames[0].image;
    int descriptors = count_descriptors();
    pid_t child = start_twin();
    struct space *space = space_create(own.cache, LIVE_TARGET(child, child));
    unwinder_walk(own.unwinder, space, &stack.registers, &stack.piece, 1, &own.walk);
    end_twin(child);
    assert_int_equal(own.walk.end, STACK_ROOT);
    assert_ptr_equal(own.walk.frames[0].image, program);
    assert_int_equal(count_descriptors(), descriptors);
    space_destroy(space);
}

static int set_up(void **state)
{
    (void)state;
    own_unwinder_init(&own);
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    own_unwinder_deinit(&own);
    return 0;
}

#define CASE(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(another_library_at_the_same_address),
        CASE(another_library_without_a_build_id),
        CASE(another_library_written_over_the_same_file),
        CASE(libraries_that_keep_changing_stay_in_doubt),
        CASE(a_file_truncated_after_use_does_no_harm),
        CASE(a_process_that_has_ended_is_still_walked),
        CASE(processes_share_images_and_descriptors),
    };
    close(mkstemp(copy_path));
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    unlink(copy_path);
    return failures;
}
