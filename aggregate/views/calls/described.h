/* Descriptors as reports keep and show them. */
#pragma once

#include "aggregate/analysis/observation.h"
#include "aggregate/views/view_table.h"

/* A copy that outlasts the run. Equal strings in such copies are the same pointer. */
struct descriptor described_keep(struct catalog *catalog, const struct descriptor *descriptor);

/* "tcp 10.0.0.1:4000 -> 10.0.0.2:80", "eventfd", a path. The caller frees these two. */
char *described_text(const struct descriptor *descriptor);
/* "rank 3 (1234)", "postgres (99)", "itself"; NULL without a peer. */
char *described_peer(const struct descriptor *descriptor, int32_t owner);

/* What programs get of a descriptor: these columns, in `object`, and the cells for them. */
#define DESCRIBED_COLUMNS(object)                                                              \
    {"kind", .group = (object)}, {"name", .group = (object)}, {"protocol", .group = (object)}, \
        {"listener", .group = (object)}, {"local", .group = (object)},                         \
        {"remote", .group = (object)}, {"peer_pid", .group = (object)},                        \
        {"peer_rank", .group = (object)}, {"peer_name", .group = (object)},                    \
        {"peer_shared", .group = (object)},                                                    \
    {                                                                                          \
        "origin", .group = (object)                                                            \
    }
#define DESCRIBED_CELLS(it)                                                                   \
    TEXT_CELL(described_kind(it)), TEXT_CELL((it)->name), TEXT_CELL((it)->protocol),          \
        FLAG_CELL((it)->listener), TEXT_CELL((it)->local), TEXT_CELL((it)->remote),           \
        (it)->peer_pid ? COUNT_CELL((it)->peer_pid) : NO_CELL,                                \
        (it)->peer_pid && (it)->peer_rank != NO_RANK ? COUNT_CELL((it)->peer_rank) : NO_CELL, \
        TEXT_CELL((it)->peer_name), FLAG_CELL((it)->peer_shared), STACK_CELL((it)->origin)

/* NULL for a zeroed descriptor. */
const char *described_kind(const struct descriptor *descriptor);

/* The program's own place in a sample's stack, with the library call that it made there. */
struct place calling_place(const struct observation *seen);
/* The same, without a call such as a C++ template's, whose name would crowd out the program's. */
struct place waiting_place(const struct observation *seen);
/* "MPI_Recv < exchange (halo.c:12)". The caller frees it. */
char *calling_place_text(const struct place *place);
