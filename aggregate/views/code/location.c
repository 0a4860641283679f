#include "aggregate/views/code/location.h"

#include "base/text.h"

#include <string.h>

#define SHORT_LABEL 26

const struct location location_no_stack = {.function = "[no stack]"};

struct location location_of(const struct frame *frame, enum grain grain)
{
    const char *module = frame->module ? frame->module->name : NULL;
    if (grain == GRAIN_MODULE)
        return (struct location){.module = module};
    /* The file tells static functions of one name apart. */
    return (struct location){frame->function, module, frame->file,
                             grain == GRAIN_LINE ? frame->line : 0};
}

bool location_equals(const struct location *a, const struct location *b)
{
    return a->function == b->function && a->module == b->module && a->file == b->file &&
           a->line == b->line;
}

int location_compare(const struct location *a, const struct location *b)
{
    int order = text_compare(a->function, b->function);
    order = order ? order : text_compare(a->module, b->module);
    order = order ? order : text_compare(a->file, b->file);
    return order ? order : (a->line > b->line) - (a->line < b->line);
}

struct cell location_label(const struct location *location)
{
    if (!location->function)
        return TEXT_CELL(location->module ? location->module : "[no module]");
    struct place place = {
        .function = location->function, .file = location->file, .line = location->line};
    /* Without a line, the file is worth less than the end of a long name. */
    if (!location->line && location->file &&
        strlen(location->function) + strlen(text_base_name(location->file)) > SHORT_LABEL)
        place.file = NULL;
    return PLACE_CELL(place);
}
