/* Names addresses in real libraries, which it compiles and loads to learn those addresses. */
#include "base/limits.h"
#include "base/text.h"
#include "sampler/symbols/elf/sections.h"
#include "sampler/symbols/symbolizer.h"
#include "sampler/unwind/elf_file.h"
#include "tests/unit/support/unit.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

struct library {
    struct image image;
    void *handle;
    uint64_t bias;
    struct symbolizer *symbolizer;
};

static void load(struct library *library, const char *compiler, const char *source)
{
    char path[] = "/tmp/stackshot-symbolizer-XXXXXX";
    close(mkstemp(path));
    AUTO_FREE char *command =
        xasprintf("%s -O2 -shared -fPIC -I'%s/..' '%s/targets/names/%s' -o %s", compiler, TESTS_DIR,
                  TESTS_DIR, source, path);
    assert_int_equal(system(command), 0);
    struct elf_file file;
    struct link_map *map;
    assert_true(elf_file_map(open(path, O_RDONLY), &file));
    void *handle = dlopen(path, RTLD_NOW);
    unlink(path);
    assert_int_equal(dlinfo(handle, RTLD_DI_LINKMAP, &map), 0);
    *library = (struct library){
        /* On the heap, where the sanitizer sees a read past the end. */
        .image = {.path = "/none/lib\033.so",
                  .bytes = xmemdup(file.bytes, file.size),
                  .size = file.size,
                  .root_fd = -1},
        .handle = handle,
        .bias = map->l_addr,
        .symbolizer = symbolizer_create(&(struct symbolizer_options){0}),
    };
    elf_file_close(&file);
}

static void unload(struct library *library)
{
    symbolizer_destroy(library->symbolizer);
    dlclose(library->handle);
    free(library->image.bytes);
}

static struct location return_into(struct library *library, const char *function)
{
    void *(*call)(void) = dlsym(library->handle, function);
    return (struct location){&library->image, (uintptr_t)call() - library->bias, 0,
                             LOCATION_RETURN};
}

static const struct stack *name(struct library *library, struct location location)
{
    return symbolizer_stack(library->symbolizer, &location, 1, STACK_ROOT);
}

static const char *place(struct library *library, int index)
{
    const uintptr_t *places = dlsym(library->handle, "places");
    return symbolizer_variable(library->symbolizer, &library->image, places[index] - library->bias,
                               true);
}

TEST(names_inline_frames_and_variables_from_each_kind_of_dwarf)
{
    const char *compilers[] = {"gcc -gdwarf-4", "gcc -gdwarf-5 -fno-plt",
                               "gcc -g -fcf-protection -Wl,-z,ibtplt"};
    for (size_t i = 0; i < ARRAY_LENGTH(compilers); i++) {
        struct library library;
        load(&library, compilers[i], "library.c");
        const struct stack *stack = name(&library, return_into(&library, "outer"));
        assert_int_equal(stack->depth, 3);
        assert_string_equal(stack->frames[0]->function, "inner");
        assert_string_equal(stack->frames[0]->callee, "return_address");
        assert_string_equal(stack->frames[1]->function, "middle");
        assert_int_equal(stack->frames[1]->flags, FRAME_INLINE);
        assert_string_equal(stack->frames[2]->function, "outer");
        assert_int_equal(stack->frames[2]->flags, 0);
        assert_string_equal(stack->frames[2]->module->name, "lib\\x1b.so");
        assert_string_equal(place(&library, 0), "pool.shards[3].mutex");
        assert_string_equal(place(&library, 1), "pool.shards[1].ready");
        assert_string_equal(place(&library, 2), "pool.grid[1][2]");
        assert_string_equal(place(&library, 3), "pool.either+0x4");
        assert_null(symbolizer_variable(library.symbolizer, &library.image, 8, true));
        unload(&library);
    }
}

TEST(stops_at_cxx_locks)
{
    struct library library;
    load(&library, "g++ -g -std=c++17", "library.cc");
    assert_string_equal(place(&library, 0), "store::table.stripes[2]");
    assert_string_equal(place(&library, 1), "store::table.guard");
    unload(&library);
}

TEST(a_stripped_library_has_its_exported_names_and_no_others)
{
    for (int from_memory = 0; from_memory < 2; from_memory++) {
        struct library library;
        load(&library, "gcc -s", "library.c");
        library.image.from_memory = from_memory;
        const struct frame *frame = name(&library, return_into(&library, "outer"))->frames[0];
        assert_string_equal(frame->function, "outer");
        assert_string_equal(frame->callee, "return_address");
        assert_null(frame->file);
        assert_string_equal(place(&library, 0), "pool+0x140");

        struct location hidden = return_into(&library, "call_hidden");
        hidden.function_start = hidden.address - 9;
        AUTO_FREE char *expected = xasprintf("lib\\x1b.so+0x%lx", hidden.function_start);
        frame = name(&library, hidden)->frames[0];
        assert_string_equal(frame->function, expected);
        assert_int_equal(frame->flags, FRAME_NAMELESS);
        unload(&library);
    }
}

TEST(names_a_plt_stub)
{
    struct library library;
    load(&library, "gcc -s", "library.c");
    uint64_t after = return_into(&library, "outer").address;
    uint64_t stub = arch.call_before(image_code_at(&library.image, after), after).address;
    for (int offset = 0; offset <= 6; offset += 6) {
        struct location leaf = {.image = &library.image, .address = stub + offset};
        assert_string_equal(name(&library, leaf)->frames[0]->function, "return_address@plt");
    }
    unload(&library);
}

TEST(equal_stacks_are_one_and_deep_ones_are_cut)
{
    struct library library;
    load(&library, "gcc -g", "library.c");
    static struct location deep[LIMIT_NAMED_FRAMES];
    for (size_t i = 0; i < ARRAY_LENGTH(deep); i++)
        deep[i] = return_into(&library, "outer");
    const struct stack *first = symbolizer_stack(library.symbolizer, deep, 2, STACK_ROOT);
    const struct stack *cut = symbolizer_stack(library.symbolizer, deep, 2, STACK_COPY_SHORT);
    assert_ptr_equal(symbolizer_stack(library.symbolizer, deep, 2, STACK_ROOT), first);
    assert_int_equal(first->id, 0);
    assert_int_equal(cut->id, 1);
    assert_ptr_equal(first->frames[0], cut->frames[3]);
    cut = symbolizer_stack(library.symbolizer, deep, ARRAY_LENGTH(deep), STACK_ROOT);
    assert_int_equal(cut->end, STACK_TOO_DEEP);
    assert_in_range(cut->depth, LIMIT_NAMED_FRAMES - 2, LIMIT_NAMED_FRAMES);

    const struct frame *lost = name(&library, (struct location){.address = 0x42})->frames[0];
    assert_null(lost->module);
    assert_string_equal(lost->function, "[unknown]+0x42");
    unload(&library);
}

/* Changes a few bytes within one section, or anywhere, since most of a small file is padding. */
static void damage(struct image *copy, Elf *sound, unsigned *seed)
{
    struct section section;
    size_t start = 0, size = copy->size;
    if (section_at(sound, rand_r(seed) % 44, &section)) {
        start = section.header.sh_offset;
        size = section.header.sh_size;
    } else if (rand_r(seed) % 2) {
        size = rand_r(seed) % 2 ? 640 : 2400; /* the program headers, or the section headers */
        start = size == 640 ? 0 : copy->size - size;
    }
    for (int count = 1 + rand_r(seed) % 6; count > 0; count--)
        copy->bytes[start + rand_r(seed) % size] = rand_r(seed) % 3 ? rand_r(seed) : 0xff;
}

static void name_damaged_copies(const char *compiler)
{
    struct library library;
    load(&library, compiler, "library.c");
    Elf *sound = sections_open(library.image.bytes, library.image.size);
    struct location location = return_into(&library, "outer");
    const char *asked = getenv("STACKSHOT_ROUNDS");
    for (unsigned round = 0; round < (asked ? strtoul(asked, NULL, 10) : 400); round++) {
        unsigned seed = round;
        struct library copy = library;
        copy.image.bytes = xmemdup(library.image.bytes, library.image.size);
        copy.image.from_memory = round % 16 == 0;
        damage(&copy.image, sound, &seed);
        copy.symbolizer = symbolizer_create(&(struct symbolizer_options){0});
        location.image = &copy.image;
        const struct stack *stack = name(&copy, location);
        for (uint32_t i = 0; i < stack->depth; i++) {
            AUTO_FREE char *clean = text_clean(stack->frames[i]->function);
            assert_string_equal(stack->frames[i]->function, clean);
        }
        name(&copy, (struct location){.image = &copy.image, .address = 0x1000 + round % 0x180});
        place(&copy, (int)(round % 4));
        symbolizer_destroy(copy.symbolizer);
        free(copy.image.bytes);
    }
    elf_end(sound);
    unload(&library);
}

TEST(damaged_files_neither_crash_nor_hang)
{
    name_damaged_copies("gcc -gdwarf-4");
    name_damaged_copies("gcc -gdwarf-5 -ffunction-sections");
    name_damaged_copies("gcc -g -gz");
}

TEST(a_trim_frees_only_the_stacks_that_are_not_in_use)
{
    struct symbolizer *symbolizer = symbolizer_create(&(struct symbolizer_options){0});
    struct location at[] = {{.address = 1}, {.address = 2}, {.address = 3}, {.address = 4}};
    const struct stack *held = symbolizer_stack(symbolizer, &at[0], 1, STACK_ROOT);
    const struct stack *in_use[] = {symbolizer_stack(symbolizer, &at[1], 1, STACK_ROOT), NULL};
    struct stack dropped = *symbolizer_stack(symbolizer, &at[2], 1, STACK_ROOT);
    stack_hold(held);
    symbolizer_trim(symbolizer, in_use, ARRAY_LENGTH(in_use));
    const struct stack *next = symbolizer_stack(symbolizer, &at[3], 1, STACK_ROOT);
    assert_int_equal(next->id, dropped.id);
    assert_int_not_equal(next->serial, dropped.serial);
    assert_ptr_equal(symbolizer_stack(symbolizer, &at[0], 1, STACK_ROOT), held);
    assert_ptr_equal(symbolizer_stack(symbolizer, &at[1], 1, STACK_ROOT), in_use[0]);
    symbolizer_destroy(symbolizer);
}

static const struct frame *frame_at(struct symbolizer *symbolizer, uint64_t address)
{
    return symbolizer_stack(symbolizer, &(struct location){.address = address}, 1, STACK_ROOT)
        ->frames[0];
}

TEST(of_ever_new_generated_code_only_the_common_addresses_get_frames)
{
    struct symbolizer *symbolizer = symbolizer_create(&(struct symbolizer_options){0});
    for (uint64_t address = 1; address < 50000; address++)
        assert_in_range(frame_at(symbolizer, address)->id, 0, 5000);
    assert_string_equal(frame_at(symbolizer, 1)->function, "[unknown]+0x1");
    assert_string_equal(frame_at(symbolizer, 0x100000)->function, "[unknown]+other");
    assert_string_equal(frame_at(symbolizer, 0x100000)->function, "[unknown]+0x100000");
    AUTO_FREE char *warning = symbolizer_take_warning(symbolizer);
    assert_non_null(strstr(warning, "too many addresses"));
    assert_null(symbolizer_take_warning(symbolizer));
    symbolizer_destroy(symbolizer);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_inline_frames_and_variables_from_each_kind_of_dwarf),
        cmocka_unit_test(stops_at_cxx_locks),
        cmocka_unit_test(a_stripped_library_has_its_exported_names_and_no_others),
        cmocka_unit_test(names_a_plt_stub),
        cmocka_unit_test(equal_stacks_are_one_and_deep_ones_are_cut),
        cmocka_unit_test(a_trim_frees_only_the_stacks_that_are_not_in_use),
        cmocka_unit_test(of_ever_new_generated_code_only_the_common_addresses_get_frames),
        cmocka_unit_test(damaged_files_neither_crash_nor_hang),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
