#include "aggregate/ranks/rank_set.h"

#include <stdbool.h>
#include <stdio.h>

#define SPANS_IN_A_PHRASE 8
#define SPAN_SIZE sizeof ",-2147483648--2147483648"

void rank_set_deinit(struct rank_set *set)
{
    VECTOR_DEINIT(&set->spans);
    set->count = 0;
}

void rank_set_add(struct rank_set *set, int32_t rank)
{
    struct rank_span *latest = set->spans.count ? &set->spans.items[set->spans.count - 1] : NULL;
    if (latest && latest->last == rank)
        return;
    set->count++;
    if (latest && latest->last == rank - 1)
        latest->last = rank;
    else
        VECTOR_PUSH(&set->spans, (struct rank_span){rank, rank});
}

void rank_set_add_range(struct rank_set *set, int32_t first, int32_t last)
{
    rank_set_add(set, first);
    set->spans.items[set->spans.count - 1].last = last;
    set->count += (size_t)(last - first);
}

static char *write_spans(const struct rank_set *set, size_t count)
{
    char *text = xcalloc(count + 1, SPAN_SIZE), *end = text;
    *end++ = '[';
    for (size_t i = 0; i < count; i++) {
        struct rank_span span = set->spans.items[i];
        end += snprintf(end, SPAN_SIZE, span.first == span.last ? "%s%d" : "%s%d-%d", i ? "," : "",
                        span.first, span.last);
    }
    snprintf(end, SPAN_SIZE - 1, "%s]", count < set->spans.count ? ",..." : "");
    return text;
}

char *rank_set_text(const struct rank_set *set)
{
    return write_spans(set, set->spans.count);
}

char *rank_set_phrase(const struct rank_set *set)
{
    if (set->count == 1)
        return xasprintf("rank %d", set->spans.items[0].first);
    bool whole = set->spans.count <= SPANS_IN_A_PHRASE;
    AUTO_FREE char *spans = write_spans(set, whole ? set->spans.count : SPANS_IN_A_PHRASE);
    return whole ? xasprintf("ranks %s", spans) : xasprintf("%zu ranks %s", set->count, spans);
}
