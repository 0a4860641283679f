/* A sink that spells out every fact it is sent, without ids, so that two streams can be compared.
 */
#pragma once

#include "base/sink.h"

#include <stdio.h>

struct transcript {
    struct sink sink;
    FILE *stream;
    char *text; /* up to date after each event */
    size_t size;
    size_t size_before_end; /* of the text before the last warnings and ends of runs */
    unsigned counts[EVENT_RUN_END + 1];
    enum end_reason reason; /* of the last run */
    uint32_t highest_slot;
    size_t repeated; /* samples that said they were */
};

void transcript_init(struct transcript *transcript);
void transcript_deinit(struct transcript *transcript);

#define AUTO_TRANSCRIPT(name)                                           \
    __attribute__((cleanup(transcript_deinit))) struct transcript name; \
    transcript_init(&(name))
