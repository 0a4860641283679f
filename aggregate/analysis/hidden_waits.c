#include "aggregate/analysis/hidden_waits.h"

#include "base/text.h"

#include <string.h>

/* A goroutine waits, and no thread does. Every thread of Go's has one of these. */
static bool is_go(const struct frame *frame)
{
    static const char *const roots[] = {"runtime.goexit", "runtime.mstart", "runtime.mcall"};
    for (size_t i = 0; i < ARRAY_LENGTH(roots); i++)
        if (strncmp(frame->function, roots[i], strlen(roots[i])) == 0)
            return true;
    return false;
}

/* A thread parks in the same way for a lock as for work. */
static bool is_java(const struct frame *frame)
{
    return frame->module && strcmp(frame->module->name, "libjvm.so") == 0;
}

char *hidden_waits_text(const struct catalog *catalog)
{
    bool go = false, java = false;
    TABLE_FOR_EACH (struct frame, frame, &catalog->frames) {
        go |= is_go(frame);
        java |= is_java(frame);
    }
    char *text = NULL;
    if (go)
        text_append(&text, " and ", "Go's mutexes and channels");
    if (java)
        text_append(&text, " and ", "Java's ReentrantLock and its kin");
    return text;
}
