/* Go's table as each release lays it out. With GO_SEEDS=DIR, the images are also written there. */
#include "sampler/symbols/go_names.h"
#include "tests/unit/support/unit.h"

#include <stdio.h>
#include <string.h>

/* Offsets in the image, which is loaded at BASE. */
enum {
    BASE = 0x400000,
    SEGMENTS = 0x40,
    NOTE = 0xb0,
    TEXT = 0x100,
    TABLE = 0x140,
    NAMES = 0x1a0,
    UNITS = 0x1c0,
    FILES = 0x1d0,
    VALUES = 0x1e0,
    INDEX = 0x200,
    RECORD = 0x220,
    TREE = 0x2a0,
    MODULE = 0x2c0,
    SIZE = 0x440,
};

static const struct release {
    const char *name;
    enum go_format format;
    uint32_t magic;
    unsigned list, data, parent_size, base_word;
} releases[] = {
    {"1.9", GO_1_2, 0xfffffffb, 1, 2, 4, 0},    {"1.12", GO_1_2, 0xfffffffb, 1, 2, 2, 0},
    {"1.13", GO_1_2, 0xfffffffb, 2, 4, 2, 0},   {"1.16", GO_1_16, 0xfffffffa, 2, 3, 2, 0},
    {"1.18", GO_1_18, 0xfffffff0, 2, 3, 2, 38}, {"1.20", GO_1_20, 0xfffffff1, 2, 3, 0, 40},
};

static uint8_t bytes[SIZE];

static size_t put(size_t at, uint64_t value, size_t size)
{
    memcpy(bytes + at, &value, size);
    return at + size;
}

static void put_elf(void)
{
    Elf64_Ehdr header = {.e_ident = {[EI_CLASS] = ELFCLASS64},
                         .e_phoff = SEGMENTS,
                         .e_phentsize = sizeof(Elf64_Phdr),
                         .e_phnum = 2};
    Elf64_Phdr segments[] = {{PT_LOAD, PF_R | PF_W, .p_vaddr = BASE, .p_filesz = SIZE},
                             {PT_NOTE, .p_vaddr = BASE + NOTE, .p_filesz = 20}};
    memset(bytes, 0, sizeof bytes);
    memcpy(bytes, &header, sizeof header);
    memcpy(bytes + SEGMENTS, segments, sizeof segments);
    memcpy(bytes + NOTE, "\4\0\0\0\4\0\0\0\4\0\0\0Go\0\0id", 19);
}

/* Returns where the index goes. */
static size_t put_header(const struct release *release)
{
    size_t at = put(put(put(TABLE, release->magic, 4), 0x08010000, 4), 1, 8);
    if (release->format == GO_1_2) {
        put(at + 24, UNITS - TABLE, 4);
        return at;
    }
    at += release->format == GO_1_16 ? 8 : 16;
    const size_t parts[] = {NAMES, UNITS, FILES, VALUES, INDEX};
    for (size_t i = 0; i < ARRAY_LENGTH(parts); i++)
        at = put(at, parts[i] - TABLE, 8);
    put(put(MODULE, BASE + TABLE, 8), BASE + NAMES, 8);
    put(MODULE + 20 * 8, BASE + TEXT, 8);
    put(MODULE + 22 * 8, BASE + TEXT, 8);
    if (release->base_word)
        put(MODULE + release->base_word * 8, BASE + TREE, 8);
    return INDEX;
}

/* One function of 32 bytes, whose second half is line 30 of another that line 10 has inlined. */
static struct image make_image(const struct release *release)
{
    bool first = release->format == GO_1_2, offsets = release->format >= GO_1_18;
    size_t names = first ? NAMES - TABLE : 0, values = first ? VALUES - TABLE : 0;
    size_t width = offsets ? 4 : 8, start = offsets ? 0 : BASE + TEXT;
    put_elf();
    size_t at = put(put_header(release), start, width);
    put(put(at, RECORD - (first ? TABLE : INDEX), width), start + 32, width);
    memcpy(bytes + NAMES, "main.outer\0main.inner", 22);
    memcpy(bytes + FILES, "a.go", 5);
    put(UNITS + 4, first ? FILES - TABLE : 0, 4);
    memcpy(bytes + VALUES + 1,
           "\x12\x20\0"
           "\x04\x20\0"
           "\x16\x10\x28\x10\0"
           "\0\x10\x02\x10",
           16);

    at = put(put(RECORD, start, width), names, 4) + 8;
    at = put(put(put(at, values + 1, 4), values + 4, 4), values + 7, 4);
    at = put(at, release->list + 1, 4) + (first ? 0 : 4) + (release->format == GO_1_20 ? 4 : 0);
    at = put(at, (release->data + 1) << (release->parent_size == 4 ? 0 : 24), 4);
    at = put(at + 4 * (size_t)release->list, values + 12, 4);
    put(at + (offsets ? 0 : at % 8) + release->data * width, offsets ? 0 : BASE + TREE, width);

    if (release->parent_size) {
        put(TREE, UINT64_MAX, release->parent_size);
        put(put(put(TREE + 4, 1, 4), 10, 4), names + 11, 4);
    } else {
        put(put(TREE + 4, names + 11, 4), 3, 4);
    }
    return (struct image){.bytes = bytes, .size = SIZE};
}

static void write_seed(const struct release *release)
{
    if (!getenv("GO_SEEDS"))
        return;
    AUTO_FREE char *path = xasprintf("%s/go%s", getenv("GO_SEEDS"), release->name);
    FILE *file = fopen(path, "wb");
    assert_non_null(file);
    assert_int_equal(fwrite(bytes, 1, SIZE, file), SIZE);
    assert_int_equal(fclose(file), 0);
}

static void assert_frames(const struct image *image, uint64_t offset, const char *expected)
{
    struct go_names names;
    source_frames frames = {0};
    go_names_init(&names, image);
    go_names_find(&names, BASE + TEXT + offset, &frames);
    char text[128] = "";
    VECTOR_FOR_EACH (frame, &frames)
        snprintf(text + strlen(text), sizeof text - strlen(text), "%s %s:%u;", frame->function,
                 frame->file ? frame->file : "", frame->line);
    source_frames_deinit(&frames);
    assert_string_equal(text, expected);
}

TEST(each_release_gives_names_lines_and_inlined_calls)
{
    for (size_t i = 0; i < ARRAY_LENGTH(releases); i++) {
        struct image image = make_image(&releases[i]);
        write_seed(&releases[i]);
        assert_frames(&image, 15, "main.outer a.go:10;");
        assert_frames(&image, 16, "main.outer a.go:10;main.inner a.go:30;");
        assert_frames(&image, 32, "");
    }
}

TEST(an_unknown_tree_gives_no_line_rather_than_another_functions)
{
    struct image image = make_image(&releases[ARRAY_LENGTH(releases) - 1]);
    put(TREE + 4, 13, 4);
    assert_frames(&image, 15, "main.outer a.go:10;");
    assert_frames(&image, 16, "main.outer :0;");
}

TEST(an_unknown_format_gives_no_names)
{
    struct image image = make_image(&releases[ARRAY_LENGTH(releases) - 1]);
    put(TABLE, 0xfffffff2, 4);
    assert_frames(&image, 15, "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_release_gives_names_lines_and_inlined_calls),
        cmocka_unit_test(an_unknown_tree_gives_no_line_rather_than_another_functions),
        cmocka_unit_test(an_unknown_format_gives_no_names),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
