#include "cli/live/screen.h"

#include "base/memory.h"
#include "cli/terminal/terminal.h"

#include <curses.h>
#include <locale.h>
#include <string.h>
#include <sys/ioctl.h>
#include <term.h>
#include <unistd.h>
#include <wchar.h>

#define FIRST_COLOUR 30 /* among the codes of ESC [ ... m */
#define COLOURS 8
#define ESCAPE_MS 50

struct screen {
    SCREEN *terminal;
    bool colour;
    attr_t look;
};

/* Asked first, since a newterm that fails leaks. */
static bool can_move_cursor(void)
{
    int status;
    if (setupterm(NULL, STDOUT_FILENO, &status) != OK)
        return false;
    bool can = tigetstr("cup");
    del_curterm(cur_term);
    return can;
}

static struct error *refuse_terminal(void)
{
    const char *name = getenv("TERM");
    return error_create(ERROR_USAGE,
                        "--live cannot draw on a terminal of type '%s'; set TERM, as to xterm",
                        name ? name : "");
}

struct error *screen_create(struct screen **screen)
{
    if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
        return error_create(
            ERROR_USAGE, "--live needs a terminal on stdin and stdout; without one, use --every");
    setlocale(LC_CTYPE, "");
    SCREEN *terminal = can_move_cursor() ? newterm(NULL, stdout, stdin) : NULL;
    if (!terminal)
        return refuse_terminal();
    *screen = NEW(struct screen);
    (*screen)->terminal = terminal;
    (*screen)->colour =
        terminal_has_colour(STDOUT_FILENO) && start_color() == OK && use_default_colors() == OK;
    for (short colour = 0; (*screen)->colour && colour < COLOURS; colour++)
        init_pair(colour + 1, colour, -1);
    cbreak();
    noecho();
    keypad(stdscr, true);
    nodelay(stdscr, true);
    set_escdelay(ESCAPE_MS);
    curs_set(0);
    def_prog_mode();
    endwin();
    return NULL;
}

void screen_leave(struct screen *screen)
{
    (void)screen;
    if (!isendwin())
        endwin();
}

void screen_destroy(struct screen *screen)
{
    if (!screen)
        return;
    screen_leave(screen);
    delscreen(screen->terminal);
    free(screen);
}

void screen_begin(struct screen *screen, unsigned *rows, unsigned *width)
{
    struct winsize size;
    if (!ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) && size.ws_row && size.ws_col &&
        is_term_resized(size.ws_row, size.ws_col)) {
        resize_term(size.ws_row, size.ws_col);
        clearok(curscr, true);
    }
    erase();
    screen->look = A_NORMAL;
    *rows = (unsigned)LINES;
    *width = (unsigned)COLS;
}

/* Returns what follows ESC [ CODE ; CODE m. */
static const char *change_look(struct screen *screen, const char *at)
{
    for (at++; *at == '[' || *at == ';';) {
        long code = strtol(at + 1, (char **)&at, 10);
        if (code <= 2)
            screen->look = !code ? A_NORMAL : screen->look | (code == 1 ? A_BOLD : A_DIM);
        else if (screen->colour && code >= FIRST_COLOUR && code < FIRST_COLOUR + COLOURS)
            screen->look = (screen->look & ~A_COLOR) | COLOR_PAIR(code - FIRST_COLOUR + 1);
    }
    return at + (*at == 'm');
}

void screen_put(struct screen *screen, unsigned row, const char *line, bool marked)
{
    int column = 0;
    move((int)row, 0);
    while (*line) {
        if (*line == '\033') {
            line = change_look(screen, line);
            continue;
        }
        wchar_t character;
        int size = (int)mbrtowc(&character, line, strnlen(line, MB_CUR_MAX), &(mbstate_t){0});
        int width = size > 0 ? wcwidth(character) : -1;
        column += width < 0 ? 1 : width;
        attrset(marked ? A_REVERSE : screen->look);
        if (column <= COLS)
            addnstr(width < 0 ? "?" : line, width < 0 ? 1 : size);
        line += size > 0 ? size : 1;
    }
    attrset(A_NORMAL);
    if (marked && column < COLS)
        mvhline((int)row, column, ' ' | A_REVERSE, COLS - column);
}

void screen_show(struct screen *screen, bool anew)
{
    (void)screen;
    if (anew)
        clearok(curscr, true);
    refresh();
}

int screen_key(struct screen *screen)
{
    static const int keys[][2] = {
        {ERR, PRESS_NONE},        {KEY_UP, PRESS_UP},           {KEY_DOWN, PRESS_DOWN},
        {KEY_LEFT, PRESS_LEFT},   {KEY_RIGHT, PRESS_RIGHT},     {KEY_PPAGE, PRESS_PAGE_UP},
        {KEY_ENTER, PRESS_ENTER}, {KEY_NPAGE, PRESS_PAGE_DOWN}, {'\n', PRESS_ENTER},
        {'\r', PRESS_ENTER},
    };
    (void)screen;
    int key = getch();
    for (size_t i = 0; i < ARRAY_LENGTH(keys); i++)
        if (key == keys[i][0])
            return keys[i][1];
    return key;
}
