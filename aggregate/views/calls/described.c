#include "aggregate/views/calls/described.h"

#include "base/text.h"

#include <string.h>

struct descriptor described_keep(struct catalog *catalog, const struct descriptor *descriptor)
{
    struct descriptor copy = *descriptor;
    const char **texts[] = {&copy.name, &copy.protocol, &copy.local, &copy.remote, &copy.peer_name};
    for (size_t i = 0; i < ARRAY_LENGTH(texts); i++)
        *texts[i] = table_intern(&catalog->strings, *texts[i]);
    copy.origin = catalog_stack(catalog, copy.origin);
    stack_hold(copy.origin);
    return copy;
}

const char *described_kind(const struct descriptor *descriptor)
{
    static const char *const kinds[] = {
        [DESCRIPTOR_OTHER] = "other",   [DESCRIPTOR_FILE] = "file",
        [DESCRIPTOR_DEVICE] = "device", [DESCRIPTOR_TERMINAL] = "terminal",
        [DESCRIPTOR_PIPE] = "pipe",     [DESCRIPTOR_SOCKET] = "socket",
        [DESCRIPTOR_EVENT] = "event"};
    return descriptor->name ? kinds[descriptor->kind] : NULL;
}

static char *socket_text(const struct descriptor *socket)
{
    const char *protocol = socket->protocol, *local = socket->local, *remote = socket->remote;
    if (socket->listener)
        return xasprintf("%s listener%s%s", protocol, local ? " " : "", local ? local : "");
    if (!local && !remote)
        return xasprintf("%s %s", protocol, socket->name);
    return xasprintf("%s%s%s%s%s", protocol, local ? " " : "", local ? local : "",
                     remote ? " -> " : "", remote ? remote : "");
}

char *described_text(const struct descriptor *descriptor)
{
    static const char anonymous[] = "anon_inode:";
    if (descriptor->protocol)
        return socket_text(descriptor);
    if (!text_starts_with(descriptor->name, anonymous))
        return xstrdup(descriptor->name);
    const char *name = descriptor->name + strlen(anonymous);
    name += *name == '[';
    return xstrndup(name, strcspn(name, "]"));
}

char *described_peer(const struct descriptor *descriptor, int32_t owner)
{
    const char *others = descriptor->peer_shared ? " and others" : "";
    if (!descriptor->peer_pid)
        return NULL;
    if (descriptor->peer_pid == owner)
        return xasprintf("itself%s", others);
    if (descriptor->peer_rank != NO_RANK)
        return xasprintf("rank %d (%d)%s", descriptor->peer_rank, descriptor->peer_pid, others);
    return xasprintf("%s (%d)%s", descriptor->peer_name ? descriptor->peer_name : "process",
                     descriptor->peer_pid, others);
}

struct place calling_place(const struct observation *seen)
{
    const struct site *site = seen->verdict.site;
    if (!site)
        return (struct place){0};
    struct place place = {site->communication ? site->communication : site->gpu,
                          site->frame->function,
                          site->frame->file,
                          site->frame->line,
                          site->caller ? site->caller->function : NULL,
                          .program = NULL};
    if (place.call || !site->own || !site->index)
        return place;
    /* The call instruction has the public name, even of a function that left by a tail call. */
    const struct frame *called = seen->stack->frames[site->index - 1];
    place.call = site->frame->callee              ? site->frame->callee
                 : called->flags & FRAME_NAMELESS ? NULL
                                                  : called->function;
    return place;
}

struct place waiting_place(const struct observation *seen)
{
    struct place place = calling_place(seen);
    place.program = seen->process->name;
    if (place.call && strpbrk(place.call, ":<") &&
        !category_awaited(seen->verdict.category, seen->verdict.kind))
        place.call = NULL;
    return place;
}

char *calling_place_text(const struct place *place)
{
    char *text = xstrdup(place->call);
    text_append(&text, " < ", place->function ? place->function : "[no stack]");
    if (place->file && place->line) {
        AUTO_FREE char *line = xasprintf("(%s:%u)", text_base_name(place->file), place->line);
        text_append(&text, " ", line);
    }
    return text;
}
