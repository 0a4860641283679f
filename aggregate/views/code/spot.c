#include "aggregate/views/code/spot.h"

#include "base/text.h"

#include <string.h>

#define SHORT_LABEL 26

const struct spot spot_no_stack = {.function = "[no stack]"};

struct spot spot_of(const struct frame *frame, enum grain grain)
{
    const char *module = frame->module ? frame->module->name : NULL;
    if (grain == GRAIN_MODULE)
        return (struct spot){.module = module};
    /* The file tells static functions of one name apart. */
    return (struct spot){frame->function, module, frame->file,
                         grain == GRAIN_LINE ? frame->line : 0};
}

bool spot_equals(const struct spot *a, const struct spot *b)
{
    return a->function == b->function && a->module == b->module && a->file == b->file &&
           a->line == b->line;
}

int spot_compare(const struct spot *a, const struct spot *b)
{
    int order = text_compare(a->function, b->function);
    order = order ? order : text_compare(a->module, b->module);
    order = order ? order : text_compare(a->file, b->file);
    return order ? order : (a->line > b->line) - (a->line < b->line);
}

struct cell spot_label(const struct spot *spot)
{
    if (!spot->function)
        return TEXT_CELL(spot->module ? spot->module : "[no module]");
    struct place place = {.function = spot->function, .file = spot->file, .line = spot->line};
    /* Without a line, the file is worth less than the end of a long name. */
    if (!spot->line && spot->file &&
        strlen(spot->function) + strlen(text_base_name(spot->file)) > SHORT_LABEL)
        place.file = NULL;
    return PLACE_CELL(place);
}
