#include "aggregate/analysis/window.h"

#include "base/clock.h"
#include "base/text.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#define LAST_YEAR 2200 /* nanoseconds since 1970 run out in 2262 */

#define TICK_NS (10 * MILLISECOND) /* USER_HZ is 100 on every architecture that can be sampled */

int64_t window_add(int64_t ns, int64_t more_ns)
{
    int64_t sum;
    if (__builtin_add_overflow(ns, more_ns, &sum))
        return more_ns > 0 ? INT64_MAX : INT64_MIN;
    return sum;
}

int64_t window_process_start(const struct run *run, const struct process *process)
{
    if (!run->boot_unix_ns || !process->start_ticks || process->start_ticks > INT64_MAX / SECOND)
        return 0;
    return window_add(run->boot_unix_ns, ((int64_t)process->start_ticks + 1) * TICK_NS);
}

char *window_clock_text(int64_t unix_ns)
{
    char text[64] = "";
    struct tm parts;
    if (localtime_r(&(time_t){unix_ns / SECOND}, &parts))
        strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%S", &parts);
    return xstrdup(text);
}

static const char *read_time_of_day(const char *text, struct tm *parts)
{
    text = strptime(text, "%H:%M", parts);
    return text && *text == ':' ? strptime(text, ":%S", parts) : text;
}

static bool read_date(const char *text, int64_t *unix_ns)
{
    struct tm parts = {.tm_isdst = -1};
    text = strptime(text, "%Y-%m-%d", &parts);
    if (text && *text && strchr("Tt ", *text))
        text = read_time_of_day(text + 1, &parts);
    bool zoned = text && *text;
    if (zoned)
        text = strcasecmp(text, " UTC") ? strptime(text, "%z", &parts) : "";
    if (!text || *text || parts.tm_year < 70 || parts.tm_year > LAST_YEAR - 1900)
        return false;
    long east = parts.tm_gmtoff;
    int month = parts.tm_mon;
    *unix_ns = (zoned ? timegm(&parts) - east : mktime(&parts)) * SECOND;
    return parts.tm_mon == month; /* 30 February has become a day in March */
}

/* "-10m" and "10m ago". */
static bool read_ago(const char *text, int64_t *unix_ns)
{
    bool ago = text_ends_with(text, " ago");
    if (ago == (*text == '-'))
        return false;
    AUTO_FREE char *length =
        ago ? xstrndup(text, strlen(text) - strlen(" ago")) : xstrdup(text + 1);
    int64_t ns;
    if (!isdigit((unsigned char)*length) || !duration_parse(length, &ns))
        return false;
    *unix_ns = clock_read(CLOCK_REALTIME) - ns;
    return true;
}

/* "now", and "today" or "yesterday", which begin at midnight unless a time of day follows. */
static bool read_named_day(const char *text, int64_t *unix_ns)
{
    static const char *const days[] = {"today", "yesterday"};
    struct tm parts;
    *unix_ns = clock_read(CLOCK_REALTIME);
    if (!strcasecmp(text, "now"))
        return true;
    for (int back = 0; back < (int)ARRAY_LENGTH(days); back++) {
        if (strncasecmp(text, days[back], strlen(days[back])) != 0 ||
            !localtime_r(&(time_t){*unix_ns / SECOND}, &parts))
            continue;
        parts = (struct tm){.tm_year = parts.tm_year,
                            .tm_mon = parts.tm_mon,
                            .tm_mday = parts.tm_mday - back,
                            .tm_isdst = -1};
        const char *rest = text + strlen(days[back]);
        if (*rest && strchr("Tt ", *rest))
            rest = read_time_of_day(rest + 1, &parts);
        *unix_ns = mktime(&parts) * SECOND;
        return rest && !*rest;
    }
    return false;
}

static struct error *read_moment(const char *option, const char *text, struct moment *moment)
{
    if (!text)
        return NULL;
    struct tm parts = {0};
    const char *rest = read_time_of_day(text, &parts);
    if (rest && !*rest)
        *moment = (struct moment){
            MOMENT_TIME_OF_DAY, ((parts.tm_hour * 60 + parts.tm_min) * 60 + parts.tm_sec) * SECOND};
    else if (duration_parse(text, &moment->ns))
        moment->form = MOMENT_OFFSET;
    else if (read_date(text, &moment->ns) || read_ago(text, &moment->ns) ||
             read_named_day(text, &moment->ns))
        moment->form = MOMENT_DATE;
    else
        return error_create(ERROR_USAGE,
                            "--%s cannot be '%s': give a time since the start, such as 30s or 2h, "
                            "one before now, such as -10m, or a clock time, such as 14:30, "
                            "yesterday or 2025-03-01T14:30:00",
                            option, text);
    return NULL;
}

struct error *window_init(struct window *window, const char *from, const char *to)
{
    *window = (struct window){.begin_ns = INT64_MIN, .end_ns = INT64_MAX};
    TRY(read_moment("from", from, &window->from));
    TRY(read_moment("to", to, &window->to));
    if (from && window->from.form == window->to.form && window->from.ns >= window->to.ns)
        return error_create(ERROR_USAGE, "--from %s is not before --to %s%s", from, to,
                            window->to.form == MOMENT_TIME_OF_DAY ? "; give the dates too" : "");
    return NULL;
}

static bool is_moment(const char *text)
{
    struct error *error = read_moment("", text, &(struct moment){0});
    error_destroy(error);
    return !error;
}

bool period_init(struct period *period, const char *text)
{
    const char *dots = strstr(text, "..");
    *period = (struct period){dots && dots > text ? xstrndup(text, (size_t)(dots - text)) : NULL,
                              xstrdup(!dots     ? text
                                      : dots[2] ? dots + 2
                                                : NULL)};
    if ((period->from || period->to) && is_moment(period->from) && is_moment(period->to))
        return true;
    period_deinit(period);
    return false;
}

void period_deinit(struct period *period)
{
    free(period->from);
    free(period->to);
    *period = (struct period){0};
}

static int64_t resolve(struct moment moment, int64_t origin_ns)
{
    if (moment.form == MOMENT_OFFSET)
        return window_add(origin_ns, moment.ns);
    struct tm day;
    if (moment.form == MOMENT_DATE || !localtime_r(&(time_t){origin_ns / SECOND}, &day))
        return moment.ns;
    int seconds = (int)(moment.ns / SECOND);
    day.tm_hour = seconds / 3600;
    day.tm_min = seconds / 60 % 60;
    day.tm_sec = seconds % 60;
    day.tm_isdst = -1;
    int64_t ns;
    return __builtin_mul_overflow(mktime(&day), SECOND, &ns) ? origin_ns : ns;
}

void window_anchor(struct window *window, int64_t start_unix_ns)
{
    if (window->anchored)
        return;
    window->anchored = true;
    window->origin_ns = start_unix_ns;
    if (window->from.form)
        window->begin_ns = resolve(window->from, start_unix_ns);
    if (window->to.form)
        window->end_ns = resolve(window->to, start_unix_ns);
}
