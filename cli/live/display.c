#include "cli/live/display.h"

#include "aggregate/formats/grid.h"
#include "base/text.h"

#define BARS 2 /* the pages' names, and the keys */
#define ESCAPE '\033'

static size_t room_of(const struct display *display)
{
    return display->rows > BARS ? display->rows - BARS : 1;
}

static bool is_choosing(const struct display *display)
{
    return !display->opened && display->text.stacks.count;
}

static void move_by(struct display *display, long lines)
{
    size_t *place = is_choosing(display) ? &display->chosen : &display->top;
    *place = lines < 0 && (size_t)-lines > *place ? 0 : *place + (size_t)lines;
    if (is_choosing(display) && *place >= display->text.stacks.count)
        *place = display->text.stacks.count - 1;
}

static bool turn_to(struct display *display, enum page_kind page)
{
    display->page = page % PAGE_COUNT;
    display->opened = false;
    display->top = display->chosen = 0;
    return true;
}

static bool open_or_close(struct display *display)
{
    if (display->page != PAGE_STACKS)
        return turn_to(display, PAGE_STACKS);
    display->opened = is_choosing(display);
    display->top = 0;
    return !display->opened;
}

bool display_press(struct display *display, int key)
{
    if (key >= '1' && key < '1' + PAGE_COUNT)
        return turn_to(display, (enum page_kind)(key - '1'));
    switch (key) {
    case '\t':
    case PRESS_RIGHT:
        return turn_to(display, display->page + 1);
    case PRESS_LEFT:
        return turn_to(display, display->page + PAGE_COUNT - 1);
    case PRESS_ENTER:
        return open_or_close(display);
    case ESCAPE:
        return display->opened && open_or_close(display);
    case 'p':
    case ' ':
        display->paused = !display->paused;
        return true;
    case 'q':
        display->quit = true;
        return false;
    case 'k':
    case PRESS_UP:
        move_by(display, -1);
        return false;
    case 'j':
    case PRESS_DOWN:
        move_by(display, 1);
        return false;
    case PRESS_PAGE_UP:
    case PRESS_PAGE_DOWN:
        move_by(display, (key == PRESS_PAGE_UP ? -1 : 1) * (long)room_of(display));
        return false;
    default:
        return false;
    }
}

static void draw_bars(const struct display *display, struct screen *screen, bool more)
{
    AUTO_FREE char *names = NULL;
    for (enum page_kind page = 0; page < PAGE_COUNT; page++) {
        bool shown = page == display->page;
        AUTO_FREE char *name =
            xasprintf(shown ? COLOUR_OFF COLOUR_BOLD "[%u %s]" COLOUR_OFF : COLOUR_OFF "%u %s",
                      page + 1, page_name(page));
        text_append(&names, " ", name);
    }
    screen_put(screen, 0, names, false);
    const char *state = display->ended ? "TARGET EXITED" : display->paused ? "PAUSED" : "live";
    const char *enter = display->opened ? "back" : is_choosing(display) ? "open stack" : "stacks";
    AUTO_FREE char *keys =
        xasprintf(" %s | q quit  p %s  1-%d view  Enter %s  Up/Down%s", state,
                  display->paused ? "go on" : "pause", PAGE_COUNT, enter, more ? " for more" : "");
    screen_put(screen, display->rows - 1, keys, true);
}

void display_draw(struct display *display, struct screen *screen)
{
    const struct page_text *text = &display->text;
    move_by(display, 0);
    const struct lines *lines =
        display->opened ? &text->stacks.items[display->chosen] : &text->lines;
    size_t room = room_of(display), marked = SIZE_MAX;
    if (is_choosing(display)) {
        marked = lines->count - text->stacks.count + display->chosen;
        display->top = marked < room ? 0 : marked + 1 - room;
    }
    if (display->top + room > lines->count)
        display->top = lines->count > room ? lines->count - room : 0;
    for (size_t i = display->top; i < lines->count && i < display->top + room; i++)
        screen_put(screen, 1 + i - display->top, lines->items[i], i == marked);
    draw_bars(display, screen, display->top + room < lines->count);
}
