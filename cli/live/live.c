#include "cli/live/live.h"

#include "base/clock.h"
#include "cli/live/display.h"
#include "cli/live/recent.h"
#include "cli/signals/signals.h"
#include "cli/terminal/terminal.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

#define TICK_MS 250
#define REFRESH SECOND
#define EARLY_SHOTS 50  /* until a report has these, it is laid out on every tick */
#define LAYOUT_SHARE 50 /* laying out takes at most one part in this of the time */
#define CTRL_L '\f'

struct live {
    struct sink sink, *next;
    struct sampler *sampler;
    pthread_mutex_t mutex; /* for `recent` */
    struct recent *recent;
    _Atomic bool target_exited, over;

    /* The drawing thread's. */
    struct screen *screen;
    struct display display;
    int signals;
    int64_t due_ns;
};

struct error *live_create(const struct options *options, struct live **result)
{
    struct live *live = *result = NEW(struct live);
    pthread_mutex_init(&live->mutex, NULL);
    TRY(recent_create(&options->report, &pages_format, options->window_ns, &live->recent));
    return screen_create(&live->screen);
}

void live_destroy(struct live *live)
{
    if (!live)
        return;
    screen_destroy(live->screen);
    page_text_deinit(&live->display.text);
    recent_destroy(live->recent);
    pthread_mutex_destroy(&live->mutex);
    free(live);
}

static struct error *accept_event(struct sink *sink, const struct event *event)
{
    struct live *live = CONTAINER_OF(sink, struct live, sink);
    struct error *error = live->next->accept(live->next, event);
    pthread_mutex_lock(&live->mutex);
    error = error_first(error, recent_accept(live->recent, event));
    pthread_mutex_unlock(&live->mutex);
    if (event->type == EVENT_RUN_END)
        live->target_exited = event->end->reason == END_TARGET_EXITED;
    return error;
}

static void lay_out(struct live *live)
{
    struct display *display = &live->display;
    int64_t before_ns = clock_read(CLOCK_THREAD_CPUTIME_ID);
    pthread_mutex_lock(&live->mutex);
    recent_freeze(live->recent, display->paused);
    struct report *report = recent_report(live->recent);
    bool early = report_shots(report) < EARLY_SHOTS;
    if (!display->opened) {
        page_text_deinit(&display->text);
        page_text_init(&display->text, display->page, report, display->columns);
    }
    pthread_mutex_unlock(&live->mutex);
    int64_t rest_ns = LAYOUT_SHARE * (clock_read(CLOCK_THREAD_CPUTIME_ID) - before_ns);
    live->due_ns = display->paused || display->ended
                       ? INT64_MAX
                       : clock_now() + (early || rest_ns > REFRESH ? rest_ns : REFRESH);
}

static void draw(struct live *live, bool anew)
{
    struct display *display = &live->display;
    unsigned columns = display->columns;
    screen_begin(live->screen, &display->rows, &display->columns);
    bool ended = live->target_exited;
    if (columns != display->columns || ended != display->ended)
        live->due_ns = 0;
    display->ended = ended;
    if (clock_now() >= live->due_ns)
        lay_out(live);
    display_draw(display, live->screen);
    screen_show(live->screen, anew);
}

/* The signal does here what it would have done, once the terminal has been given back. */
static void pass_signal(struct live *live)
{
    struct signalfd_siginfo info;
    if (read(live->signals, &info, sizeof info) != sizeof info || info.ssi_signo == SIGWINCH)
        return;
    screen_leave(live->screen);
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, (int)info.ssi_signo);
    raise((int)info.ssi_signo);
    pthread_sigmask(SIG_UNBLOCK, &set, NULL);
    pthread_sigmask(SIG_BLOCK, &set, NULL);
}

/* Each key is answered before the next, which may refer to what it brought up. */
static void take_keys(struct live *live)
{
    for (int key; !live->display.quit && (key = screen_key(live->screen)) != PRESS_NONE;) {
        if (display_press(&live->display, key))
            live->due_ns = 0;
        draw(live, key == CTRL_L);
    }
}

static void *show(void *argument)
{
    struct live *live = argument;
    while (!live->over && !live->display.quit && !signals_interruption()) {
        /* In the background the terminal is another's, and sampling goes on unseen. */
        bool ours = terminal_can_redraw(STDOUT_FILENO);
        if (ours)
            draw(live, false);
        else if (live->target_exited)
            break;
        struct pollfd sources[] = {{.fd = live->signals, .events = POLLIN},
                                   {.fd = STDIN_FILENO, .events = ours ? POLLIN : 0}};
        poll(sources, ARRAY_LENGTH(sources), TICK_MS);
        if (sources[1].revents & ~POLLIN)
            break; /* the terminal is gone */
        if (sources[0].revents)
            pass_signal(live);
        else if (sources[1].revents)
            take_keys(live);
    }
    screen_leave(live->screen);
    sampler_finish(live->sampler, END_INTERRUPTED);
    return NULL;
}

/* The thread takes no signal but those in `taken`, which the caller blocks from now on. */
static int start_showing(struct live *live, const sigset_t *taken, pthread_t *thread,
                         sigset_t *before)
{
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, before);
    int failure = pthread_create(thread, NULL, show, live);
    sigorset(&all, before, taken);
    pthread_sigmask(SIG_SETMASK, &all, NULL);
    return failure;
}

struct error *live_run(struct live *live, struct sampler *sampler, struct sink *sink)
{
    sigset_t taken, before;
    sigemptyset(&taken);
    sigaddset(&taken, SIGTSTP);
    sigaddset(&taken, SIGQUIT);
    sigaddset(&taken, SIGWINCH);
    AUTO_CLOSE int signals = signalfd(-1, &taken, SFD_CLOEXEC | SFD_NONBLOCK);
    if (signals < 0)
        return error_from_errno(errno, "cannot watch for signals");
    live->signals = signals;
    live->sink.accept = accept_event;
    live->next = sink;
    live->sampler = sampler;
    pthread_t thread;
    int failure = start_showing(live, &taken, &thread, &before);
    struct error *error = failure
                              ? error_from_errno(failure, "cannot start a thread (see ulimit -u)")
                              : sampler_run(sampler, &live->sink);
    live->over = error || !live->target_exited;
    if (!failure)
        pthread_join(thread, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return error;
}
