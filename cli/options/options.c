#include "cli/options/options.h"

#include "base/clock.h"
#include "base/text.h"
#include "cli/options/long_job.h"
#include "cli/options/suggest.h"

#include <getopt.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#define DEFAULT_SHOTS 200
#define DEFAULT_PATIENCE (26 * SECOND)
#define OPERAND 1      /* what getopt_long returns for a word that is no option */
#define FIRST_LONG 256 /* and for the long form of the table's first row */

/* On a crowded machine --max-overhead could make those shots take minutes. */
static void limit_by_default(struct sampler_options *sampler)
{
    sampler->shots = DEFAULT_SHOTS;
    sampler->duration_ns = DEFAULT_PATIENCE + (int64_t)(DEFAULT_SHOTS / sampler->rate * SECOND);
}

/* `given` has a flag for each row of the table. */
static bool is_given(const bool *given, const char *name)
{
    for (size_t i = 0; i < option_count; i++)
        if (given[i] && strcmp(option_table[i].name, name) == 0)
            return true;
    return false;
}

static struct error *set(struct options *options, const struct option_spec *spec, const char *text)
{
    const char *expected = spec->parse(text, (char *)options + spec->member);
    if (expected)
        return error_create(ERROR_USAGE, "--%s cannot be '%s': give %s", spec->name, text,
                            expected);
    return NULL;
}

static const struct option_spec *spec_of(int code)
{
    if (code >= FIRST_LONG)
        return &option_table[code - FIRST_LONG];
    for (size_t i = 0; code && i < option_count; i++)
        if (option_table[i].letters && strchr(option_table[i].letters, code))
            return &option_table[i];
    return NULL;
}

static struct error *unknown_option(const char *word)
{
    const char *start = word + strspn(word, "-");
    AUTO_FREE char *typed = xstrndup(start, strcspn(start, "="));
    const struct option_spec *nearest = suggest_option(typed);
    if (nearest)
        return error_create(ERROR_USAGE, "unknown option %s; did you mean --%s?", word,
                            nearest->name);
    return error_create(ERROR_USAGE, "unknown option %s; see --help, and put -- before a command",
                        word);
}

/* To getopt, "-name" is -n with the value "ame". */
static bool lacks_a_dash(const char *word)
{
    for (size_t i = 0; i < option_count; i++)
        if (!strcmp(word + 1, option_table[i].name))
            return true;
    return false;
}

/* Acts on what getopt_long made of `word`. */
static struct error *take(struct options *options, bool *given, int code, const char *word)
{
    if (code == OPERAND) {
        VECTOR_PUSH(&options->inputs.words, optarg);
        return NULL;
    }
    if (lacks_a_dash(word))
        return unknown_option(word);
    const struct option_spec *spec = spec_of(code == '?' || code == ':' ? optopt : code);
    if (!spec)
        return unknown_option(word);
    if (code == '?')
        return error_create(ERROR_USAGE, "--%s takes no value", spec->name);
    if (code == ':' || (spec->argument && strcmp(optarg, "--") == 0))
        return error_create(ERROR_USAGE, "--%s needs a value: --%s %s", spec->name, spec->name,
                            spec->argument);
    if (given[spec - option_table] && spec->argument && !spec->repeats)
        return error_create(ERROR_USAGE, "--%s is given twice; keep one", spec->name);
    given[spec - option_table] = true;
    return set(options, spec, optarg);
}

static char *getopt_letters(void)
{
    /* Operands come in order, so that "--" is seen, and a missing value gives ':'. */
    char *letters = xstrdup("-:");
    for (size_t i = 0; i < option_count; i++) {
        for (const char *letter = option_table[i].letters; letter && *letter; letter++) {
            AUTO_FREE char *old = letters;
            letters = xasprintf("%s%c%s", old, *letter, option_table[i].argument ? ":" : "");
        }
    }
    return letters;
}

static struct error *take_all(struct options *options, bool *given, int argc, char *const argv[])
{
    AUTO_FREE char *letters = getopt_letters();
    AUTO_FREE struct option *names = xcalloc(option_count + 1, sizeof *names);
    for (size_t i = 0; i < option_count; i++)
        names[i] = (struct option){.name = option_table[i].name,
                                   .has_arg = option_table[i].argument != NULL,
                                   .val = FIRST_LONG + (int)i};
    optind = 0;
    for (int at = 1; at < argc; at = optind) {
        int code = getopt_long(argc, argv, letters, names, NULL);
        if (code == -1) {
            options->command = argv + optind;
            break;
        }
        TRY(take(options, given, code, argv[at]));
    }
    return NULL;
}

/* As with pstack, operands that are all numbers are processes. */
static struct error *take_lone_pids(struct options *options)
{
    VECTOR_FOR_EACH (word, &options->inputs.words)
        if (!looks_like_pids(*word))
            return NULL;
    VECTOR_FOR_EACH (word, &options->inputs.words)
        TRY(set(options, spec_of('p'), *word));
    options->inputs.words.count = 0;
    return NULL;
}

static struct error *choose_mode(struct options *options)
{
    bool attach = options->pids.pids.count || options->sampler.name;
    if (options->sampler.all && (attach || options->job))
        return error_create(ERROR_USAGE,
                            "--all takes every process, so it cannot go with -p, --name or --job");
    attach |= options->sampler.all;
    bool read = options->inputs.words.count;
    attach |= options->job && !read;
    if (options->command && !options->command[0])
        return error_create(ERROR_USAGE, "no command follows --; try: stackshot -- ./program");
    if (options->command && attach)
        return error_create(ERROR_USAGE, "cannot both attach to a process and launch a command; "
                                         "give one or the other");
    if (read && (attach || options->command))
        return error_create(ERROR_USAGE,
                            "cannot both sample and read '%s'; to write a file, put -o before it",
                            options->inputs.words.items[0]);
    if (options->command)
        options->mode = MODE_LAUNCH;
    else if (attach && options->job)
        options->mode = options->stream ? MODE_STREAM : options->local ? MODE_ATTACH : MODE_JOB;
    else
        options->mode = attach ? MODE_ATTACH : read ? MODE_READ : MODE_LAST_RUN;
    return NULL;
}

static struct error *check_combination(const struct options *options, const bool *given,
                                       const struct option_spec *spec)
{
    bool sampling = options->mode != MODE_READ && options->mode != MODE_LAST_RUN;
    bool for_files = !strcmp(spec->name, "job") ||
                     (options->mode == MODE_READ && text_starts_with(spec->name, "debuginfo"));
    if (spec->group <= GROUP_SAMPLING && !sampling && !for_files)
        return error_create(ERROR_USAGE,
                            "--%s needs something to sample: -p PID, --name PATTERN or -- COMMAND",
                            spec->name);
    if (options->sampler.origins && options->mode == MODE_ATTACH)
        return error_create(ERROR_USAGE, "--origins cannot apply to a program that already runs; "
                                         "launch it: stackshot --origins -- COMMAND");
    if (options->count_locks && sampling && options->mode != MODE_LAUNCH)
        return error_create(ERROR_USAGE, "--count-locks cannot apply to a program that already "
                                         "runs; launch it: stackshot --count-locks -- COMMAND");
    if (!strcmp(spec->name, "live") && (options->mode != MODE_ATTACH || is_given(given, "job")))
        return error_create(ERROR_USAGE,
                            "--live needs the terminal to itself, and a process on this host: "
                            "start the program, then give -p PID or --name PATTERN");
    if (spec->needs && !is_given(given, spec->needs))
        return error_create(ERROR_USAGE, "--%s needs --%s as well", spec->name, spec->needs);
    if (spec->excludes && is_given(given, spec->excludes))
        return error_create(ERROR_USAGE, "--%s and --%s cannot go together; keep one", spec->name,
                            spec->excludes);
    return NULL;
}

/* Of several, the last in the table wins: --by with --invert means the tree. */
static void imply_view(struct options *options, const bool *given)
{
    for (size_t i = option_count; !options->views && i-- > 0;)
        if (given[i])
            options->views = xstrdup(option_table[i].view);
}

static bool names_view(const char *shown, const char *name)
{
    AUTO_FREE char *list = xstrdup(shown);
    for (char *rest = list; rest;)
        if (!strcasecmp(strsep(&rest, ","), name))
            return true;
    return false;
}

static void complete(struct options *options)
{
    struct sampler_options *sampler = &options->sampler;
    sampler->pids = options->pids.pids.items;
    sampler->pid_count = options->pids.pids.count;
    sampler->debuginfo_dirs = options->debuginfo_dirs.words.items;
    sampler->debuginfo_dir_count = options->debuginfo_dirs.words.count;
    sampler->children |= options->mode == MODE_LAUNCH || sampler->all;
    sampler->counters |= names_view(options->views, "resources");
    bool limited = sampler->shots || sampler->duration_ns || options->report.precision > 0;
    if (options->every_ns && !limited)
        sampler->duration_ns = snapshot_length(options, DEFAULT_SHOTS);
    else if (options->mode != MODE_LAUNCH && !limited && !options->live)
        limit_by_default(sampler);
    sampler->job = options->local ? options->job : NULL;
    options->report.views = options->views;
    options->report.asks_of_hangs = options->fail_on_hang;
    const char *baseline = options->report.baseline;
    if (baseline && access(baseline, F_OK))
        period_init(&options->report.baseline_period, baseline);
    options->report.usual_views = sampler->all ? "summary,programs" : NULL;
    options->report.filters[FILTER_THREAD] = options->threads;
    options->report.filters[FILTER_RANK] = options->ranks;
    options->report.filters[FILTER_CATEGORY] = options->categories;
    options->report.filters[FILTER_PHASE] = options->phases;
    options->report.rules = options->rules.text;
    options->report.rules_source = options->rules.path;
}

static struct error *choose_log(struct sampler_options *sampler)
{
    const char *level = getenv("STACKSHOT_LOG");
    if (level && *level && strcmp(level, "debug") != 0)
        return error_create(ERROR_USAGE, "STACKSHOT_LOG is '%s'; set it to debug, or unset it",
                            level);
    sampler->log = level && *level ? stderr : NULL;
    return NULL;
}

struct error *options_init(struct options *options, int argc, char *const argv[])
{
    *options = (struct options){.fail_above = -1};
    for (size_t i = 0; i < option_count; i++)
        if (option_table[i].initial)
            TRY(set(options, &option_table[i], option_table[i].initial));

    AUTO_FREE bool *given = xcalloc(option_count, sizeof *given);
    TRY(take_all(options, given, argc, argv));
    if (options->help || options->version) {
        options->mode = options->help ? MODE_HELP : MODE_VERSION;
        return NULL;
    }
    if (options->print_rules) {
        options->mode = MODE_PRINT_RULES;
        return NULL;
    }
    TRY(take_lone_pids(options));
    TRY(choose_mode(options));
    for (size_t i = 0; i < option_count; i++)
        if (given[i])
            TRY(check_combination(options, given, &option_table[i]));
    imply_view(options, given);
    complete(options);
    TRY(choose_log(&options->sampler));
    return check_long_job(options);
}

void options_deinit(struct options *options)
{
    VECTOR_DEINIT(&options->inputs.words);
    VECTOR_DEINIT(&options->outputs.words);
    VECTOR_DEINIT(&options->source_dirs.words);
    VECTOR_DEINIT(&options->pids.pids);
    VECTOR_DEINIT(&options->debuginfo_dirs.words);
    period_deinit(&options->report.baseline_period);
    free(options->views);
    free(options->threads);
    free(options->ranks);
    free(options->categories);
    free(options->phases);
    free(options->rules.text);
}
