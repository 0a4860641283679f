#include "aggregate/formats/html/source_file.h"

#include "base/clock.h"
#include "base/text.h"

#include <fcntl.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#define LARGEST_FILE (16 << 20)
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static bool has_source_suffix(const char *path)
{
    static const char *const suffixes[] = {
        "c",   "h",   "cc", "cpp", "cxx", "c++", "hh",  "hpp", "hxx", "h++", "inl", "ipp", "tcc",
        "tpp", "inc", "ic", "cu",  "cuh", "hip", "f",   "for", "ftn", "f77", "f90", "f95", "f03",
        "f08", "fpp", "py", "pyx", "pxd", "pxi", "rs",  "go",  "zig", "d",   "m",   "mm",  "s",
        "asm", "y",   "yy", "l",   "ll",  "jl",  "nim", "adb", "ads", "pas", "ml",  "hs",  "swift"};
    const char *dot = strrchr(text_base_name(path), '.');
    for (size_t i = 0; dot && i < ARRAY_LENGTH(suffixes); i++)
        if (!strcasecmp(dot + 1, suffixes[i]))
            return true;
    return false;
}

/* With links resolved; NULL unless that lies beneath a root, and in nothing hidden there. */
static char *resolve_beneath(const char *path, char *const *roots, size_t root_count)
{
    char *real = realpath(path, NULL);
    for (size_t i = 0; real && i < root_count; i++) {
        size_t length = strcmp(roots[i], "/") ? strlen(roots[i]) : 0;
        if (!strncmp(real, roots[i], length) && real[length] == '/' && !strstr(real + length, "/."))
            return real;
    }
    free(real);
    return NULL;
}

/* A file that is where it was is never mistaken for a namesake beneath a root. */
static char *find(const char *name, char *const *roots, size_t root_count, bool *moved)
{
    if (*name == '/' && access(name, F_OK) == 0)
        return resolve_beneath(name, roots, root_count);
    for (const char *end = name; end; end = strchr(end + 1, '/')) {
        *moved = *end == '/';
        for (size_t i = 0; i < root_count; i++) {
            AUTO_FREE char *path = xasprintf("%s/%s", roots[i], end);
            char *real = resolve_beneath(path, roots, root_count);
            if (real)
                return real;
        }
    }
    return NULL;
}

static const char *read_text(struct source_file *file, const char *path)
{
    struct stat status;
    if (stat(path, &status) || !S_ISREG(status.st_mode))
        return "is not a regular file";
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0 || fstat(fd, &status))
        return "cannot be read";
    if (status.st_size > LARGEST_FILE)
        return "is larger than 16 MiB";
    file->modified_unix_ns = clock_of_timespec(status.st_mtim);
    file->text = xcalloc((size_t)status.st_size + 1, 1);
    if (read(fd, file->text, (size_t)status.st_size) != status.st_size)
        return "cannot be read";
    return strlen(file->text) == (size_t)status.st_size ? NULL : "is not text";
}

const char *source_file_init(struct source_file *file, const char *name, char *const *roots,
                             size_t root_count)
{
    *file = (struct source_file){0};
    AUTO_FREE char *path = *name ? find(name, roots, root_count, &file->moved) : NULL;
    if (!path)
        return "is not beneath a --source directory, or is hidden there";
    if (!has_source_suffix(path))
        return "does not have the suffix of a source file";
    const char *problem = read_text(file, path);
    if (problem)
        return problem;
    char *rest = file->text;
    rest += text_starts_with(rest, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
    while (rest && *rest)
        VECTOR_PUSH(&file->lines, strsep(&rest, "\n"));
    return NULL;
}

void source_file_deinit(struct source_file *file)
{
    free(file->text);
    VECTOR_DEINIT(&file->lines);
}
