#include "aggregate/verdict/words.h"

#include "aggregate/views/fit.h"
#include "base/text.h"

#include <math.h>
#include <string.h>

#define PLACE_WIDTH 76
#define LABEL_WIDTH 32

char *words_place(const struct evidence *evidence, const struct place *place)
{
    struct place plain = *place;
    if (!analysis_has_several_programs(evidence->analysis))
        plain.program = NULL;
    /* The call says nothing that "waits" has not. */
    if (plain.call &&
        (text_starts_with(plain.call, "pthread_") || text_starts_with(plain.call, "sem_") ||
         text_starts_with(plain.call, "__new_sem_")))
        plain.call = NULL;
    /* A lambda's name tells nothing. */
    if (plain.caller && strchr(plain.caller, '{'))
        plain.caller = NULL;
    return plain.function ? fit_place(&plain, PLACE_WIDTH) : xstrdup("code of unknown stack");
}

char *words_threads(double threads)
{
    if (threads < 0.95 || (threads < 10 && fabs(threads - round(threads)) > 0.15))
        return xasprintf("%.1f threads", threads);
    return xasprintf("%.0f thread%s", threads, round(threads) == 1 ? "" : "s");
}

char *words_pool(const struct pool_waits *pool, double threads)
{
    double count = fmax(round(threads), 1);
    if (!pool->has_others)
        return count == 1 ? xstrdup("The main thread")
                          : xasprintf("The main threads of %.0f processes", count);
    char *text = count == 1 ? xstrdup("One thread") : xasprintf("%.0f threads", count);
    const char *label = pool_label(pool->pool);
    if (!strpbrk(label, "+{") && *label != '_') {
        AUTO_FREE char *fitted = fit_function(label, LABEL_WIDTH);
        words_add(&text, "(%s)", fitted);
    }
    return text;
}

char *words_wait(const struct evidence *evidence, const struct wait *wait)
{
    AUTO_FREE char *place = words_place(evidence, &wait->place);
    AUTO_FREE char *object = wait_object_text(&wait->object);
    if (wait->purpose == PURPOSE_CONDITION || wait->purpose == PURPOSE_SPIN)
        return xasprintf("in %s", place);
    if (wait->purpose == PURPOSE_OUTPUT && object)
        return xasprintf("for %s to read, in %s", object, place);
    bool comes = wait->purpose == PURPOSE_REPLY || wait->purpose == PURPOSE_INPUT;
    return xasprintf("for %s%s%s, in %s", purpose_label(wait->purpose),
                     !object ? ""
                     : comes ? " from "
                             : " on ",
                     object ? object : "", place);
}

void words_add(char **text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *sentence = xvasprintf(format, arguments);
    va_end(arguments);
    text_append(text, " ", sentence);
}
