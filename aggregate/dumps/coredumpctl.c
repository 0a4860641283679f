/* What `coredumpctl info` and the journal say around the stacks of a core file. */
#include "aggregate/dumps/tools.h"
#include "base/text.h"

#include <string.h>

/* "4121 (name)". The same process is named twice before its threads. */
static struct error *take_process(struct builder *builder, const char *text, const char *end,
                                  bool *taken)
{
    int32_t pid;
    if (!scan_number(&text, &pid) || !scan_text(&text, " (") || end < text)
        return NULL;
    *taken = true;
    TRY(builder_divide(builder));
    struct dump *dump = &builder->shots.open;
    AUTO_FREE char *name = xstrndup(text, (size_t)(end - text));
    if (dump->pid != pid)
        dump->signal = 0;
    dump->pid = pid;
    dump->name = intern_pool_text(&builder->pool, name);
    return NULL;
}

struct error *coredumpctl_take_line(struct builder *builder, const char *line, bool *taken)
{
    int32_t number;
    const char *at = line;
    if (scan_text(&at, "Stack trace of thread ") && scan_number(&at, &number) && !strcmp(at, ":")) {
        *taken = true;
        return builder_begin_thread(builder, (struct dumped_thread){.tid = number, .listed = true});
    }
    at = line;
    if (scan_text(&at, "Signal: ") && scan_number(&at, &number) && builder->shots.open.name &&
        !builder->in_thread) {
        *taken = true;
        builder->shots.open.signal = number;
        return NULL;
    }
    if (text_matches("PID: * (*)", line))
        return take_process(builder, line + strlen("PID: "), line + strlen(line) - 1, taken);
    const char *process = strstr(line, "Process ");
    const char *end = process ? strstr(process, ") of user ") : NULL;
    if (!end)
        return NULL;
    TRY(take_process(builder, process + strlen("Process "), end, taken));
    at = strstr(end, " with signal ");
    if (*taken && at && scan_text(&at, " with signal ") && scan_number(&at, &number))
        builder->shots.open.signal = number;
    return NULL;
}
