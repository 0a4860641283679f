/*
 * A sink that keeps a recording's events, to send them on later and from another thread. It copies
 * what lasts only for an event. Definitions are not copied, so their replays must be lasting ones.
 */
#pragma once

#include "base/sink.h"

struct event_buffer *event_buffer_create(size_t most_bytes);
void event_buffer_destroy(struct event_buffer *buffer);
/* Forgets the events, and keeps the room. */
void event_buffer_clear(struct event_buffer *buffer);

/* Fails once the copies take over `most_bytes`. */
struct sink *event_buffer_sink(struct event_buffer *buffer);
/* After an error from `sink`, sends only the end of that run. */
MUST_CHECK struct error *event_buffer_send(struct event_buffer *buffer, struct sink *sink);
