/* What the library built from shapes.c shares with the test that loads it. */
#pragma once

enum shape {
    SHAPE_FIXED,
    SHAPE_ALIGNED,
    SHAPE_VARIABLE,
    SHAPE_COUNT
};

struct tour {
    unsigned seed, calls_left;
    void (*visit)(void);
    enum shape shape; /* of the function that calls `visit` */
};

void take_tour(struct tour *tour);
