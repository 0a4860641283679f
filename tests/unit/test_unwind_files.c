/* The maps parser, and opening files at paths that a hostile user controls. */
#include "sampler/target/files.h"
#include "sampler/target/maps.h"
#include "sampler/unwind/elf_file.h"
#include "tests/unit/support/unit.h"

#include <fcntl.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

TEST(maps_keep_code_and_undo_the_kernels_marks)
{
    struct maps maps;
    maps_parse(xstrdup("1000-2000 r--p 00000000 103:02 7      /a b/new\\012line (deleted)\n"
                       "2000-3000 r-xp 00001000 103:02 7      /a b/new\\012line (deleted)\n"
                       "2800-3800 r-xp 00000000 00:00 0 \n"
                       "nonsense\n"
                       "4000-5000 rwxp 00000000 00:00 0 \n"
                       "5000-6000 r-xs 00000000 00:01 9       /dev/zero (deleted)\n"
                       "7000-8000 r-xp 00000000 00:00 0       [vdso]\n"),
               MAPS_CODE, &maps);
    assert_int_equal(maps.mappings.count, 4);
    const struct mapping *file = maps_find(&maps, 0x2fff);
    assert_string_equal(file->path, "/a b/new\nline");
    assert_true(file->deleted);
    assert_int_equal(file->header, 0x1000);
    assert_int_equal(file->device, makedev(0x103, 2));
    assert_null(maps_find(&maps, 0x3000));
    assert_int_equal(maps_find(&maps, 0x4000)->kind, MAPPING_ANONYMOUS);
    assert_int_equal(maps_find(&maps, 0x5000)->kind, MAPPING_ANONYMOUS);
    assert_int_equal(maps_find(&maps, 0x7000)->kind, MAPPING_VDSO);
    maps_deinit(&maps);
}

static char root_path[] = "/tmp/stackshot-test-XXXXXX";
static int root;

static bool opens(const char *path)
{
    struct elf_file file;
    bool opened = elf_file_map(file_open((struct file_access){.root_fd = root}, path), &file);
    elf_file_close(&file);
    return opened;
}

static bool opens_through_link(const char *target)
{
    assert_int_equal(symlinkat(target, root, "link"), 0);
    bool opened = opens("/link");
    assert_int_equal(unlinkat(root, "link", 0), 0);
    return opened;
}

TEST(links_stay_inside_the_root)
{
    static const char header[64] = "\177ELF";
    AUTO_CLOSE int fd = openat(root, "inside", O_WRONLY | O_CREAT, 0600);
    assert_int_equal(write(fd, header, sizeof header), sizeof header);
    assert_true(opens_through_link("/inside"));
    assert_true(opens_through_link("../.././inside"));
    assert_false(opens_through_link("/bin/sh"));
    assert_false(opens_through_link("../../bin/sh"));
    assert_false(opens_through_link("link"));
    assert_int_equal(unlinkat(root, "inside", 0), 0);
}

TEST(a_fifo_is_never_opened)
{
    assert_int_equal(mkfifoat(root, "fifo", 0600), 0);
    AUTO_CLOSE int watcher = inotify_init1(IN_NONBLOCK);
    assert_true(inotify_add_watch(watcher, root_path, IN_OPEN) >= 0);
    assert_false(opens("/fifo"));
    char events[256];
    assert_int_equal(read(watcher, events, sizeof events), -1);
    assert_int_equal(unlinkat(root, "fifo", 0), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(maps_keep_code_and_undo_the_kernels_marks),
        cmocka_unit_test(links_stay_inside_the_root),
        cmocka_unit_test(a_fifo_is_never_opened),
    };
    if (!mkdtemp(root_path))
        return 1;
    root = open(root_path, O_PATH);
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    rmdir(root_path);
    return failures;
}
