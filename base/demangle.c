#include "base/demangle.h"

#include "base/limits.h"
#include "base/text.h"

#include <ctype.h>
#include <setjmp.h>
#include <string.h>

/* Declared here, as demangle.h has no fixed place, and conda-forge's libiberty comes without it. */
typedef int demangler(const char *symbol, int options,
                      void (*append)(const char *piece, size_t size, void *context), void *context);
demangler cplus_demangle_v3_callback, rust_demangle_callback;
/* In place of the second before binutils 2.35, as on RHEL 8. They take a demangled C++ name. */
int rust_is_mangled(const char *name);
void rust_demangle_sym(char *name);

/* libiberty refuses longer C++ symbols. The parameters come last and are not read, so most long
 * symbols can be cut to fit. */
#define CXX_SYMBOL_LIMIT 1024
#define NO_OPTIONS 0

struct output {
    char text[LIMIT_TEXT + 2]; /* one byte too many, so that text_clean marks the cut */
    size_t length;
    jmp_buf full;
};

/* Back references let a short symbol stand for terabytes: only a jump stops the demangler. */
static void append(const char *piece, size_t size, void *context)
{
    struct output *output = context;
    size_t room = sizeof output->text - 1 - output->length;
    size_t taken = size < room ? size : room;
    if (taken)
        memcpy(output->text + output->length, piece, taken);
    output->length += taken;
    if (taken < size)
        longjmp(output->full, 1);
}

static char *run_demangler(demangler *run, const char *symbol)
{
    AUTO_FREE struct output *output = NEW(struct output);
    if (!setjmp(output->full)) {
        if (!run(symbol, NO_OPTIONS, append, output))
            return NULL;
    }
    return output->length ? xstrndup(output->text, output->length) : NULL;
}

void demangle_drop_abi_tags(char *name)
{
    for (char *tag = name, *end; (tag = strstr(tag, "[abi:")) && (end = strchr(tag, ']'));)
        memmove(tag, end + 1, strlen(end + 1) + 1);
}

static char *demangle_cxx(const char *symbol)
{
    AUTO_FREE char *head = xstrndup(symbol, strnlen(symbol, CXX_SYMBOL_LIMIT));
    char *name = run_demangler(cplus_demangle_v3_callback, head);
    if (name)
        demangle_drop_abi_tags(name);
    return name;
}

static char *demangle_rust(const char *symbol)
{
#ifdef HAVE_RUST_DEMANGLE_CALLBACK
    return run_demangler(rust_demangle_callback, symbol);
#else
    char *name = run_demangler(cplus_demangle_v3_callback, symbol);
    if (name && rust_is_mangled(name)) {
        rust_demangle_sym(name);
        return name;
    }
    free(name);
    return NULL;
#endif
}

/* __module_MOD_procedure. Fortran's own names are in lower case, so the mark is unambiguous. */
static char *demangle_gfortran(const char *symbol)
{
    const char *mark = strstr(symbol, "_MOD_");
    if (!text_starts_with(symbol, "__") || !mark || !islower((unsigned char)symbol[2]) || !mark[5])
        return NULL;
    return xasprintf("%.*s::%s", (int)(mark - symbol - 2), symbol + 2, mark + 5);
}

/* _Q, then names in lower case, each after a capital that gives its kind: _QMmodulePprocedure. */
static char *demangle_flang(const char *symbol)
{
    if (!text_starts_with(symbol, "_Q"))
        return NULL;
    char *name = NULL;
    for (const char *part = symbol + 2; *part && strchr("MSFPE", *part);) {
        size_t length = strspn(part + 1, "abcdefghijklmnopqrstuvwxyz0123456789_");
        if (length) {
            AUTO_FREE char *outer = name;
            name =
                xasprintf("%s%s%.*s", outer ? outer : "", outer ? "::" : "", (int)length, part + 1);
        }
        if (!part[1 + length] && (*part == 'P' || *part == 'E'))
            return name;
        part += 1 + length;
    }
    free(name);
    return NULL;
}

/* Drops one mark from the end, if there is one. */
static bool drop_clone_mark(char *symbol)
{
    static const char *const numbered[] = {".cold",       ".isra",        ".part",
                                           ".constprop",  ".lto_priv",    ".llvm",
                                           ".localalias", ".specialized", ".__uniq"};
    char *last = strrchr(symbol, '.');
    if (!last || last == symbol)
        return false;
    if (!strcmp(last, ".cold") || !strcmp(last, ".localalias")) {
        *last = '\0';
        return true;
    }
    if (!last[1] || last[1 + strspn(last + 1, "0123456789ABCDEF")])
        return false;
    for (size_t i = 0; i < ARRAY_LENGTH(numbered); i++) {
        size_t length = strlen(numbered[i]);
        if ((size_t)(last - symbol) > length && !memcmp(last - length, numbered[i], length)) {
            *(last - length) = '\0';
            return true;
        }
    }
    return false;
}

/* GCC numbers a Fortran contained procedure, a nested function or a static local: dynamics.1. */
static void drop_local_number(char *symbol)
{
    char *dot = strchr(symbol, '.');
    if (dot && dot != symbol && dot[1] && !dot[1 + strspn(dot + 1, "0123456789")])
        *dot = '\0';
}

const char *demangle_skip_internal_prefix(const char *symbol)
{
    return text_starts_with(symbol, "__GI_") && symbol[5] ? symbol + 5 : symbol;
}

char *demangle(const char *symbol)
{
    symbol = demangle_skip_internal_prefix(symbol);
    char *bare = xstrndup(symbol, strnlen(symbol, 4 * LIMIT_TEXT));
    char *version = strchr(bare, '@');
    if (version && version != bare)
        *version = '\0';
    while (drop_clone_mark(bare))
        continue;
    drop_local_number(bare);
    if (bare[0] != '_')
        return bare;

    /* Rust first: its legacy symbols are valid C++ ones too, and can have dots inside. */
    char *name = demangle_rust(bare);
    if (!name) {
        size_t length = strcspn(bare, "."); /* what follows, such as ._omp_fn.0, is kept */
        AUTO_FREE char *head = xstrndup(bare, length);
        AUTO_FREE char *plain = text_starts_with(head, "_Z")   ? demangle_cxx(head)
                                : text_starts_with(head, "__") ? demangle_gfortran(head)
                                                               : demangle_flang(head);
        if (!plain)
            return bare;
        name = xasprintf("%s%s", plain, bare + length);
    }
    free(bare);
    return name;
}
