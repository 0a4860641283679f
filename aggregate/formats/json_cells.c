#include "aggregate/formats/json_cells.h"

void json_put_estimate(struct json_writer *writer, const char *key, struct estimate estimate)
{
    json_begin(writer, key, '{');
    json_put_number(writer, "fraction", estimate.fraction);
    json_put_number(writer, "low", estimate.low);
    json_put_number(writer, "high", estimate.high);
    json_put_integer(writer, "samples", estimate.samples);
    json_put_number(writer, "threads", estimate.threads);
    json_end(writer, '}');
}

static void put_source(struct json_writer *writer, const char *function, const char *file,
                       uint32_t line)
{
    json_put_text(writer, "function", function);
    json_put_text(writer, "file", file);
    if (line)
        json_put_integer(writer, "line", line);
    else
        json_put_null(writer, "line");
}

static void put_place(struct json_writer *writer, const char *key, const struct place *place)
{
    json_begin(writer, key, '{');
    json_put_text(writer, "call", place->call);
    put_source(writer, place->function, place->file, place->line);
    json_put_text(writer, "caller", place->caller);
    if (place->line && place->line_share > 0)
        json_put_number(writer, "line_share", place->line_share);
    if (place->program)
        json_put_text(writer, "program", place->program);
    json_end(writer, '}');
}

static void put_stack(struct json_writer *writer, const char *key, const struct stack *stack)
{
    json_begin(writer, key, '[');
    for (uint32_t i = 0; stack && i < stack->depth; i++) {
        const struct frame *frame = stack->frames[i];
        json_begin(writer, NULL, '{');
        put_source(writer, frame->function, frame->file, frame->line);
        json_put_text(writer, "module", frame->module ? frame->module->name : NULL);
        json_put_text(writer, "language", language_name(frame->language));
        json_put_hex(writer, "address", frame->address);
        json_put_bool(writer, "inline", frame->flags & FRAME_INLINE);
        json_put_bool(writer, "inferred", frame->flags & FRAME_INFERRED);
        json_end(writer, '}');
    }
    json_end(writer, ']');
}

void json_put_cell(struct json_writer *writer, const char *key, const struct cell *cell)
{
    switch (cell->type) {
    case CELL_NONE:
        json_put_null(writer, key);
        break;
    case CELL_TEXT:
        json_put_text(writer, key, cell->text);
        break;
    case CELL_FLAG:
        json_put_bool(writer, key, cell->flag);
        break;
    case CELL_COUNT:
    case CELL_BYTES:
        json_put_integer(writer, key, cell->count);
        break;
    case CELL_NUMBER:
    case CELL_DURATION:
        json_put_number(writer, key, cell->number);
        break;
    case CELL_ESTIMATE:
        json_put_estimate(writer, key, cell->estimate);
        break;
    case CELL_CATEGORY:
        json_put_text(writer, key, category_name(cell->category));
        break;
    case CELL_PLACE:
        put_place(writer, key, &cell->place);
        break;
    case CELL_STACK:
        put_stack(writer, key, cell->stack);
        break;
    case CELL_COUNTS:
        json_begin(writer, key, '[');
        for (size_t i = 0; i < cell->counts.count; i++)
            json_put_integer(writer, NULL, cell->counts.items[i]);
        json_end(writer, ']');
        break;
    }
}
