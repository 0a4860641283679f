#include "aggregate/formats/json_writer.h"

#include <inttypes.h>
#include <jansson.h>
#include <math.h>
#include <string.h>

/* Values nested deeper than this share a line. */
#define LINE_DEPTH 2

void begin_value(struct writer *writer, const char *key)
{
    if (!writer->first)
        fputc(',', writer->out);
    if (writer->depth && writer->depth <= LINE_DEPTH)
        fprintf(writer->out, "\n%*s", (int)writer->depth * 2, "");
    else if (!writer->first)
        fputc(' ', writer->out);
    if (key)
        fprintf(writer->out, "\"%s\": ", key);
    writer->first = false;
}

void open_value(struct writer *writer, const char *key, char bracket)
{
    begin_value(writer, key);
    fputc(bracket, writer->out);
    writer->depth++;
    writer->first = true;
}

void close_value(struct writer *writer, char bracket)
{
    if (--writer->depth < LINE_DEPTH && !writer->first)
        fprintf(writer->out, "\n%*s", (int)writer->depth * 2, "");
    fputc(bracket, writer->out);
    writer->first = false;
}

void put_literal(struct writer *writer, const char *key, const char *literal)
{
    begin_value(writer, key);
    fputs(literal, writer->out);
}

void put_text(struct writer *writer, const char *key, const char *text)
{
    json_t *string = json_string(text);
    begin_value(writer, key);
    json_dumpf(string ? string : json_null(), writer->out, JSON_ENCODE_ANY);
    json_decref(string);
}

void put_flag(struct writer *writer, const char *key, bool flag)
{
    put_literal(writer, key, flag ? "true" : "false");
}

void put_count(struct writer *writer, const char *key, int64_t count)
{
    begin_value(writer, key);
    fprintf(writer->out, "%" PRId64, count);
}

void put_number(struct writer *writer, const char *key, double number)
{
    char digits[32] = "null";
    if (isfinite(number))
        snprintf(digits, sizeof digits, "%.10g", number);
    /* The live view sets the locale, whose decimal point may be a comma. */
    char *comma = strchr(digits, ',');
    if (comma)
        *comma = '.';
    put_literal(writer, key, digits);
}

void put_estimate(struct writer *writer, const char *key, struct estimate estimate)
{
    open_value(writer, key, '{');
    put_number(writer, "fraction", estimate.fraction);
    put_number(writer, "low", estimate.low);
    put_number(writer, "high", estimate.high);
    put_count(writer, "samples", estimate.samples);
    put_number(writer, "threads", estimate.threads);
    close_value(writer, '}');
}

static void put_source(struct writer *writer, const char *function, const char *file, uint32_t line)
{
    put_text(writer, "function", function);
    put_text(writer, "file", file);
    if (line)
        put_count(writer, "line", line);
    else
        put_literal(writer, "line", "null");
}

static void put_place(struct writer *writer, const char *key, const struct place *place)
{
    open_value(writer, key, '{');
    put_text(writer, "call", place->call);
    put_source(writer, place->function, place->file, place->line);
    put_text(writer, "caller", place->caller);
    close_value(writer, '}');
}

static void put_stack(struct writer *writer, const char *key, const struct stack *stack)
{
    open_value(writer, key, '[');
    for (uint32_t i = 0; stack && i < stack->depth; i++) {
        const struct frame *frame = stack->frames[i];
        open_value(writer, NULL, '{');
        put_source(writer, frame->function, frame->file, frame->line);
        put_text(writer, "module", frame->module ? frame->module->name : NULL);
        /* Many readers hold a JSON number in 53 bits. */
        begin_value(writer, "address");
        fprintf(writer->out, "\"0x%" PRIx64 "\"", frame->address);
        put_flag(writer, "inline", frame->flags & FRAME_INLINE);
        put_flag(writer, "inferred", frame->flags & FRAME_INFERRED);
        close_value(writer, '}');
    }
    close_value(writer, ']');
}

void put_cell(struct writer *writer, const char *key, const struct cell *cell)
{
    switch (cell->type) {
    case CELL_NONE:
        put_literal(writer, key, "null");
        break;
    case CELL_TEXT:
        put_text(writer, key, cell->text);
        break;
    case CELL_FLAG:
        put_flag(writer, key, cell->flag);
        break;
    case CELL_COUNT:
        put_count(writer, key, cell->count);
        break;
    case CELL_NUMBER:
    case CELL_DURATION:
        put_number(writer, key, cell->number);
        break;
    case CELL_ESTIMATE:
        put_estimate(writer, key, cell->estimate);
        break;
    case CELL_CATEGORY:
        put_text(writer, key, category_name(cell->category));
        break;
    case CELL_PLACE:
        put_place(writer, key, &cell->place);
        break;
    case CELL_STACK:
        put_stack(writer, key, cell->stack);
        break;
    case CELL_COUNTS:
        open_value(writer, key, '[');
        for (size_t i = 0; i < cell->counts.count; i++)
            put_count(writer, NULL, cell->counts.items[i]);
        close_value(writer, ']');
        break;
    }
}
