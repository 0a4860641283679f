/* Functions with every shape of frame, which call each other at random and then the visitor. */
#include "tests/targets/unwind/shapes.h"

#include "tests/targets/target.h"

#include <alloca.h>
#include <stdalign.h>

/* Keeps a buffer alive and unwritten, so that stale frames show through it. */
#define KEEP(buffer) __asm__ volatile("" : : "r"(buffer) : "memory")

static FRAME void plain(struct tour *tour);
static FRAME void buffered(struct tour *tour);
static FRAME void large(struct tour *tour);
static FRAME void aligned(struct tour *tour);
static FRAME void allocating(struct tour *tour);
static FRAME void allocating_at_random(struct tour *tour);
static FRAME void aligned_and_allocating(struct tour *tour);
static FRAME void pushing(struct tour *tour);
static FRAME void switching(struct tour *tour);
static FRAME void tail_calling(struct tour *tour);

static void (*volatile const shapes[])(struct tour *) = {plain,
                                                         buffered,
                                                         large,
                                                         aligned,
                                                         pushing,
                                                         switching,
                                                         tail_calling,
                                                         allocating,
                                                         allocating_at_random,
                                                         aligned_and_allocating};

static inline __attribute__((always_inline)) unsigned pick(struct tour *tour, unsigned choices)
{
    tour->seed = tour->seed * 1103515245 + 12345;
    return (tour->seed >> 16) % choices;
}

static inline __attribute__((always_inline)) void go_on(struct tour *tour, enum shape shape)
{
    tour->shape = shape;
    unsigned choice = pick(tour, 8);
    if (tour->calls_left-- == 0)
        tour->visit();
    else if (choice == 0)
        plain(tour);
    else if (choice == 1)
        aligned(tour);
    else if (choice == 2)
        allocating(tour);
    else
        shapes[pick(tour, sizeof shapes / sizeof *shapes)](tour);
    NO_TAIL_CALL();
}

static void plain(struct tour *tour)
{
    go_on(tour, SHAPE_FIXED);
}

static void buffered(struct tour *tour)
{
    char buffer[700];
    KEEP(buffer);
    go_on(tour, SHAPE_FIXED);
}

static void large(struct tour *tour)
{
    char buffer[40000];
    KEEP(buffer);
    go_on(tour, SHAPE_FIXED);
}

static void aligned(struct tour *tour)
{
    alignas(64) char buffer[100];
    KEEP(buffer);
    go_on(tour, SHAPE_ALIGNED);
}

static void allocating(struct tour *tour)
{
    volatile size_t same_each_time = 300;
    KEEP(alloca(same_each_time));
    go_on(tour, SHAPE_VARIABLE);
}

static void allocating_at_random(struct tour *tour)
{
    KEEP(alloca(16 + pick(tour, 600)));
    go_on(tour, SHAPE_VARIABLE);
}

static void aligned_and_allocating(struct tour *tour)
{
    alignas(64) char buffer[100];
    KEEP(buffer);
    KEEP(alloca(16 + pick(tour, 600)));
    go_on(tour, SHAPE_VARIABLE);
}

static void pushing(struct tour *tour)
{
    void (*volatile visit)(long, ...) = (void (*)(long, ...))tour->visit;
    tour->shape = SHAPE_FIXED;
    if (tour->calls_left == 0)
        visit(1, 2, 3, 4, 5, 6, 7, 8, 9);
    else
        go_on(tour, SHAPE_FIXED);
    NO_TAIL_CALL();
}

static void switching(struct tour *tour)
{
    switch (pick(tour, 6)) {
    case 0:
        tour->seed += 11;
        break;
    case 1:
        tour->seed ^= 77;
        break;
    case 2:
        tour->seed *= 3;
        break;
    case 3:
        go_on(tour, SHAPE_FIXED);
        return;
    case 4:
        tour->seed -= 5;
        break;
    default:
        break;
    }
    go_on(tour, SHAPE_FIXED);
}

static void tail_calling(struct tour *tour)
{
    buffered(tour);
}

void take_tour(struct tour *tour)
{
    tour->calls_left = pick(tour, 5);
    go_on(tour, SHAPE_FIXED);
}
