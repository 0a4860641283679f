#include "aggregate/views/calls/wait_object.h"

#include "base/text.h"

#include <string.h>

void wait_object_deinit(struct wait_object *object)
{
    free(object->name);
    free(object->peer);
}

/* Of a set, the one descriptor that leads out of the process. */
static const struct descriptor *descriptor_of(const struct sample *sample)
{
    const struct watched_set *watch = sample->watch;
    const struct descriptor *found = sample->descriptor;
    for (uint32_t i = 0; watch && i < watch->count; i++) {
        const struct descriptor *each = watch->descriptors[i];
        if (each->listener)
            return each;
        if (each->kind != DESCRIPTOR_EVENT && each->peer_pid != sample->thread->process->pid)
            found = each;
    }
    return found && found->kind != DESCRIPTOR_EVENT ? found : NULL;
}

static const char *name_of(const struct descriptor *descriptor)
{
    if (descriptor->kind == DESCRIPTOR_SOCKET)
        return descriptor->listener ? descriptor->local : descriptor->remote;
    return descriptor->kind == DESCRIPTOR_PIPE && *descriptor->name != '/' ? NULL
                                                                           : descriptor->name;
}

static void add_name(struct wait_object *object, const char *name, bool path)
{
    if (!object->name)
        object->name = xstrdup(name);
    size_t same = 0;
    while (object->name[same] && object->name[same] == name[same])
        same++;
    if (!object->name[same] && (object->directory || !name[same]))
        return;
    char *slash = path ? memrchr(object->name, '/', same) : NULL;
    object->names_differ |= !slash || slash == object->name;
    object->directory = true;
    if (slash)
        slash[1] = 0;
}

void wait_object_add(struct wait_object *object, const struct sample *sample)
{
    const struct descriptor *descriptor = descriptor_of(sample);
    if (!descriptor)
        return;
    const char *name = name_of(descriptor);
    if (name && !object->names_differ)
        add_name(object, name, descriptor->kind == DESCRIPTOR_FILE);
    if (!descriptor->peer_pid || !descriptor->peer_name)
        return;
    bool itself = descriptor->peer_pid == sample->thread->process->pid;
    const char *peer = itself ? "this process" : descriptor->peer_name;
    int32_t pid = itself ? 0 : descriptor->peer_pid;
    if (!object->peer) {
        object->peer = xstrdup(peer);
        object->peer_pid = pid;
    }
    object->peers_differ |= strcmp(object->peer, peer) != 0;
    object->peer_pid = object->peer_pid == pid ? pid : 0;
}

char *wait_object_text(const struct wait_object *object)
{
    const char *name = object->names_differ ? NULL : object->name;
    const char *peer = object->peers_differ ? NULL : object->peer;
    if (peer && name)
        return xasprintf("%s (%s)", peer, name);
    if (peer)
        return object->peer_pid ? xasprintf("%s (%d)", peer, object->peer_pid) : xstrdup(peer);
    return name && object->directory ? xasprintf("files in %s", name) : xstrdup(name);
}
