#include "aggregate/formats/format.h"

#include "base/text.h"

#include <string.h>
#include <strings.h>

#define EACH_FORMAT(FORMAT) \
    FORMAT(text)            \
    FORMAT(json)            \
    FORMAT(prometheus)      \
    FORMAT(csv)             \
    FORMAT(pprof)           \
    FORMAT(trace)           \
    FORMAT(html)            \
    FORMAT(svg)             \
    FORMAT(folded)

#define DECLARE(name) extern const struct format name##_format;
#define ADDRESS(name) &name##_format,

EACH_FORMAT(DECLARE)
static const struct format *const formats[] = {EACH_FORMAT(ADDRESS)};

const struct format *format_at(size_t index)
{
    return index < ARRAY_LENGTH(formats) ? formats[index] : NULL;
}

struct error *format_by_name(const char *name, const struct format **format)
{
    AUTO_FREE char *names = NULL;
    for (size_t i = 0; i < ARRAY_LENGTH(formats); i++) {
        if (!strcasecmp(name, formats[i]->name)) {
            *format = formats[i];
            return NULL;
        }
        text_append(&names, ", ", formats[i]->name);
    }
    return error_create(ERROR_USAGE, "'%s' is not a format; use %s or recording", name, names);
}

/* The longest suffix wins, since one may end in another. */
struct error *format_by_path(const char *path, const struct format **format)
{
    AUTO_FREE char *suffixes = NULL;
    *format = NULL;
    for (size_t i = 0; i < ARRAY_LENGTH(formats); i++) {
        const char *suffix = formats[i]->suffix;
        if (text_ends_with(path, suffix) &&
            (!*format || strlen(suffix) > strlen((*format)->suffix)))
            *format = formats[i];
        text_append(&suffixes, ", ", suffix);
    }
    if (*format)
        return NULL;
    return error_create(ERROR_USAGE, "cannot tell the format of '%s'; end it in %s or .stackshot",
                        path, suffixes);
}

const struct view_table *document_table(const struct document *document, const char *key)
{
    VECTOR_FOR_EACH (section, &document->sections) {
        const struct view_table *table = view_tables_find(&section->tables, key);
        if (table)
            return table;
    }
    return NULL;
}

const struct view_tables *document_tables(const struct document *document, const struct view *view)
{
    const struct section *section = document->sections.items;
    while (section->view != view)
        section++;
    return &section->tables;
}

bool format_needs(const struct format *format, const struct view *view)
{
    return (format->every_view && !view->hidden) || (format->finding_views && view->finds) ||
           view_list_has(format->needs, view);
}
