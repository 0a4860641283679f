#include "sampler/probes/python/runtime.h"

#include "base/text.h"
#include "sampler/symbols/elf/dynamic.h"

#define MOST_SYMBOL_TEXT (32 << 20) /* of a program that exports nothing of an interpreter */
#define MOST_DATA_SEARCHED (4 << 20)
#define RELEASE_CANDIDATE 0xc /* layouts still move in alphas and betas */

static void note_symbol(struct python_image *found, const char *name, const Elf64_Sym *symbol)
{
    /* The first version to have each. From 3.11 there is Py_Version. */
    static const struct {
        const char *name;
        unsigned minor;
    } novelties[] = {{"_PyEval_EvalFrameDefault", 6},
                     {"_PyRuntime", 7},
                     {"PyConfig_Read", 8},
                     {"PyFrame_GetBack", 9},
                     {"PyIter_Send", 10}};
    for (size_t i = 0; i < ARRAY_LENGTH(novelties); i++)
        if (novelties[i].minor > found->minor && !strcmp(name, novelties[i].name))
            found->minor = novelties[i].minor;
    if (!strcmp(name, "_PyEval_EvalFrameDefault"))
        found->eval = (struct memory_range){symbol->st_value, symbol->st_size};
    else if (!strcmp(name, "Py_Version"))
        found->version = symbol->st_value;
    else if (!strcmp(name, "_PyRuntime"))
        found->runtime = symbol->st_value;
    else if (!strcmp(name, "PyCode_Type"))
        found->code_type = symbol->st_value;
    else if (!strcmp(name, "_PyThreadState_Current"))
        found->current_state = symbol->st_value;
    found->is_interpreter |= found->eval.size || !strcmp(name, "PyEval_EvalFrameEx");
}

static void note_symbols(struct python_image *found, const struct symbol_table *table)
{
    if (!table->strings.size || !memmem(table->strings.bytes, table->strings.size, "Py", 2))
        return;
    for (size_t i = 0; i < table->entries.size / sizeof(Elf64_Sym); i++) {
        Elf64_Sym symbol;
        const char *name = symbol_table_entry(table, i, &symbol);
        if (name && symbol.st_shndx != SHN_UNDEF && text_starts_with(name + (*name == '_'), "Py"))
            note_symbol(found, name, &symbol);
    }
}

struct python_image *python_image_study(struct table *known, const struct image *image,
                                        bool is_program)
{
    bool added;
    struct python_image *found = table_get(known, &image, sizeof image, sizeof *found, &added);
    found->image = image;
    Elf *elf = added && image->bytes ? sections_open(image->bytes, image->size) : NULL;
    if (!elf)
        return found;
    struct dynamic dynamic;
    dynamic_init(&dynamic, image, elf);
    note_symbols(found, &dynamic.symbols);
    dynamic_deinit(&dynamic);
    struct symbol_table all = symbol_table_of(elf, ".symtab");
    if (is_program && !found->is_interpreter && all.strings.size <= MOST_SYMBOL_TEXT)
        note_symbols(found, &all);
    elf_end(elf);
    return found;
}

/* Its last writable segment, which ends in .bss. */
static struct memory_range data_of(const struct python_placement *placed)
{
    struct memory_range data = {0};
    Elf64_Phdr segment;
    for (size_t i = 0; image_segment(placed->image->image, i, &segment); i++)
        if (segment.p_type == PT_LOAD && (segment.p_flags & PF_W))
            data = (struct memory_range){placed->placement.bias + segment.p_vaddr, segment.p_memsz};
    return data;
}

/* 3.6 exports no list. Look for a pointer to something whose first thread state points back. */
static uint64_t search_interpreters(const struct target_reader *target,
                                    const struct python_runtime *runtime)
{
    const uint16_t *at = runtime->layout.at;
    struct memory_range data = runtime->addresses.data;
    uint64_t start = (data.address + 7) & ~UINT64_C(7);
    size_t size = data.size < MOST_DATA_SEARCHED ? data.size : MOST_DATA_SEARCHED;
    AUTO_FREE uint64_t *words = xmalloc(size + 1);
    for (size_t i = target_read(target, start, words, size) / sizeof *words; i-- > 0;) {
        uint64_t interpreter = words[i];
        if (interpreter < arch_page_size() || interpreter >= arch.address_limit ||
            interpreter % 8 || interpreter - data.address < data.size)
            continue;
        uint64_t state = read_word(target, interpreter + at[INTERPRETER_THREADS]);
        if (!state || read_word(target, state + at[THREAD_INTERPRETER]) != interpreter)
            continue;
        /* A ring of lists looks alike, but holds no dictionary of modules. */
        uint64_t modules = read_word(target, interpreter + at[INTERPRETER_MODULES]);
        uint64_t type = read_word(target, modules + at[OBJECT_TYPE]);
        char name[sizeof "dict"];
        if (target_read_exactly(target, read_word(target, type + at[TYPE_NAME]), name,
                                sizeof name) &&
            !memcmp(name, "dict", sizeof name))
            return start + i * sizeof *words;
    }
    return 0;
}

static uint64_t place(const struct python_placement *interpreter, uint64_t in_interpreter,
                      const struct python_placement *program, uint64_t in_program)
{
    return in_program       ? program->placement.bias + in_program
           : in_interpreter ? interpreter->placement.bias + in_interpreter
                            : 0;
}

static bool read_layout(const struct target_reader *target, uint64_t version,
                        struct python_runtime *runtime)
{
    unsigned minor = version >> 16 & 0xff;
    if (version >> 24 != 3 || (version >> 4 & 0xf) < RELEASE_CANDIDATE)
        return false;
    return minor >= 13 ? python_layout_read(target, runtime->addresses.runtime, &runtime->layout)
                       : python_layout_of_version(minor, false, &runtime->layout);
}

static char *version_text(uint64_t version)
{
    unsigned major = version >> 24 & 0xff, minor = version >> 16 & 0xff, level = version >> 4 & 0xf;
    if (major == 3 && !minor)
        return xstrdup("a Python older than 3.6");
    return xasprintf("%s of Python %u.%u",
                     level < RELEASE_CANDIDATE ? "a prerelease" : "an unknown build", major, minor);
}

enum python_search python_runtime_read(const struct target_reader *target,
                                       const struct python_placement *interpreter,
                                       const struct python_placement *program,
                                       struct python_runtime *runtime, char **version)
{
    static const struct python_image none;
    const struct python_image *own = interpreter->image;
    const struct python_image *copied = program->image ? program->image : &none;
    const struct placement *code = &interpreter->placement;
    struct python_addresses *addresses = &runtime->addresses;
    struct target_identity identity;
    *addresses = (struct python_addresses){
        .runtime = own->runtime
                       ? place(interpreter, own->runtime, program, copied->runtime)
                       : place(interpreter, own->current_state, program, copied->current_state),
        .code_type = place(interpreter, own->code_type, program, copied->code_type),
        .code = {code->start, code->end - code->start},
        .data = data_of(interpreter),
        .namespaced = target_identify(target, &identity) && identity.inner_pid != target->pid,
    };
    uint64_t number = own->version ? read_word(target, code->bias + own->version)
                                   : (3U << 24 | own->minor << 16 | 0xf0);
    /* The dynamic loader may not have got this far. */
    static const uint8_t zeros[PYTHON_HEAD_SIZE];
    uint8_t type[PYTHON_HEAD_SIZE];
    if (!number || !target_read_exactly(target, addresses->code_type, type, sizeof type) ||
        !memcmp(type, zeros, sizeof type))
        return PYTHON_NOT_STARTED;
    /* A build that traces references, or a fork of CPython, has objects of other sizes. */
    const uint16_t *at = runtime->layout.at;
    if (!addresses->runtime || !read_layout(target, number, runtime) ||
        word_at(type, at[TYPE_BASIC_SIZE]) != at[CODE_SIZE]) {
        *version = version_text(number);
        return PYTHON_UNSUPPORTED;
    }
    addresses->interpreters = own->runtime ? addresses->runtime + at[RUNTIME_INTERPRETERS]
                                           : search_interpreters(target, runtime);
    return addresses->interpreters ? PYTHON_FOUND : PYTHON_NOT_STARTED;
}
