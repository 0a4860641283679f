#include "aggregate/verdict/cause.h"

#include <math.h>

/* NOLINTBEGIN(readability-non-const-parameter): it takes them over */
struct cause *causes_add(struct causes *causes, const char *kind, double stake, char *text,
                         char *next)
/* NOLINTEND(readability-non-const-parameter) */
{
    VECTOR_PUSH(causes, (struct cause){kind, text, next, fmin(fmax(stake, 0), 1),
                                       .precedence = PRECEDENCE_SYMPTOM});
    return &causes->items[causes->count - 1];
}

void cause_deinit(struct cause *cause)
{
    free(cause->text);
    free(cause->next);
    VECTOR_FOR_EACH (fact, &cause->facts)
        if (fact->value.type == CELL_TEXT)
            free((char *)fact->value.text);
    VECTOR_DEINIT(&cause->facts);
}

void causes_deinit(struct causes *causes)
{
    VECTOR_FOR_EACH (cause, causes)
        cause_deinit(cause);
    VECTOR_DEINIT(causes);
}

void cause_add_fact(struct cause *cause, const char *key, struct cell value)
{
    if (value.type == CELL_TEXT && value.text)
        value.text = xstrdup(value.text);
    else if (value.type == CELL_TEXT || value.type == CELL_COUNTS)
        value = NO_CELL;
    VECTOR_PUSH(&cause->facts, (struct cause_fact){key, value});
}
