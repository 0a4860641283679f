#include "aggregate/stats/change.h"

#include <math.h>

#define FEWEST_UNITS 40
#define SHORTEST_PHASE 8 /* as a divisor of the run */
#define SMALLEST_CHANGE 0.1
/* In standard errors. High, since it is the best of a thousand windows that is tested, and
 * higher in short runs, whose standard error is itself unsure. */
#define THRESHOLD(units) (5.3 * (1 + 10.0 / (units)))
#define HIGHEST_CORRELATION 0.9

/* The batches from `first` up to `last`, and the shares in and outside them. */
struct window {
    unsigned first, last;
    double inside, outside;
    double inside_y, outside_y;
};

static void join_pairs(struct change_detector *detector)
{
    for (unsigned i = 0; i < CHANGE_BATCHES / 2; i++) {
        const struct change_batch *pair = &detector->batches[2 * i];
        detector->batches[i] =
            (struct change_batch){pair[0].start_ns, pair[0].x + pair[1].x, pair[0].y + pair[1].y};
    }
    detector->doublings++;
}

void change_add(struct change_detector *detector, int64_t time_ns, double x, double y)
{
    if (!(y > 0))
        return;
    if (detector->units >> detector->doublings == CHANGE_BATCHES)
        join_pairs(detector);
    uint64_t index = detector->units >> detector->doublings;
    struct change_batch *batch = &detector->batches[index];
    if (index << detector->doublings == detector->units++)
        *batch = (struct change_batch){.start_ns = time_ns};
    batch->x += x;
    batch->y += y;
}

/* The difference between the shares, in units that make windows of any length comparable. */
static double contrast(const struct window *window)
{
    return fabs(window->inside - window->outside) /
           sqrt(1 / window->inside_y + 1 / window->outside_y);
}

/* A window from the start of the run says the same as the rest of the run, so none is tried. */
static struct window clearest_window(const struct change_batch *batches, unsigned count)
{
    double x[CHANGE_BATCHES + 1] = {0}, y[CHANGE_BATCHES + 1] = {0};
    for (unsigned i = 0; i < count; i++) {
        x[i + 1] = x[i] + batches[i].x;
        y[i + 1] = y[i] + batches[i].y;
    }
    unsigned shortest = count / SHORTEST_PHASE;
    struct window best = {0};
    for (unsigned first = shortest; first + shortest <= count; first++) {
        for (unsigned last = first + shortest; last <= count; last++) {
            if (last < count && last + shortest > count)
                continue;
            struct window window = {.first = first, .last = last, .inside_y = y[last] - y[first]};
            window.outside_y = y[count] - window.inside_y;
            window.inside = (x[last] - x[first]) / window.inside_y;
            window.outside = (x[count] - x[last] + x[first]) / window.outside_y;
            if (!best.last || contrast(&window) > contrast(&best))
                best = window;
        }
    }
    return best;
}

/*
 * The standard error of the difference, from the scatter of the batches about their own stretch's
 * share. States that outlast a batch make neighbours alike, which is allowed for as in an AR(1).
 */
static double standard_error(const struct change_batch *batches, unsigned count,
                             const struct window *window)
{
    double squares[2] = {0}, neighbours = 0, previous = 0;
    for (unsigned i = 0; i < count; i++) {
        bool inside = i >= window->first && i < window->last;
        double residual = batches[i].x - (inside ? window->inside : window->outside) * batches[i].y;
        squares[inside] += residual * residual;
        neighbours += residual * previous;
        previous = residual;
    }
    double all = squares[0] + squares[1];
    /* Fitting the stretches biases the correlation down by about this much. */
    double correlation =
        fmin(fmax((all > 0 ? neighbours / all : 0) + 4.0 / count, 0), HIGHEST_CORRELATION);
    /* The window was fitted to the batches, so charge the shorter stretch for one that disagrees.
     */
    double misfit =
        (window->inside - window->outside) * (window->inside_y + window->outside_y) / count;
    squares[window->inside_y < window->outside_y] += misfit * misfit;
    double pooled = (squares[0] + squares[1]) / (window->inside_y * window->outside_y);
    double apart = squares[1] / pow(window->inside_y, 2) + squares[0] / pow(window->outside_y, 2);
    return sqrt(fmax(pooled, apart) * (1 + correlation) / (1 - correlation));
}

bool change_find(const struct change_detector *detector, struct change *change)
{
    if (detector->units < FEWEST_UNITS)
        return false;
    unsigned count = ((detector->units - 1) >> detector->doublings) + 1;
    struct window window = clearest_window(detector->batches, count);
    double difference = fabs(window.inside - window.outside);
    if (!(difference >= SMALLEST_CHANGE) ||
        difference < THRESHOLD(detector->units) * standard_error(detector->batches, count, &window))
        return false;
    *change = (struct change){
        .time_ns = detector->batches[window.first].start_ns,
        .back_ns = window.last < count ? detector->batches[window.last].start_ns : CHANGE_LASTS,
        .before = window.outside,
        .after = window.inside,
    };
    return true;
}
