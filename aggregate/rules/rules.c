#include "aggregate/rules/rules.h"

#include "base/text.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#define BLANKS " \t"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
/* Lists may hold lists, so a few lines could otherwise ask for any amount of memory. */
#define LIMIT_WORDS 10000
#define LIMIT_FILE_WORDS 100000

struct values {
    const char **items;
    size_t count, capacity;
};

struct parser {
    struct rules *rules;
    bool builtin;
    struct table lists; /* name -> struct values */
    const char *at;
    size_t words; /* taken from lists so far */
};

static const char *keep(struct parser *parser, const char *text, size_t length)
{
    return table_key(table_get(&parser->rules->strings, text, length, 0, NULL));
}

static const char *keep_lower_case(struct parser *parser, const char *text)
{
    AUTO_FREE char *copy = xstrdup(text);
    for (char *c = copy; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    return keep(parser, copy, strlen(copy));
}

static bool at_end(struct parser *parser)
{
    parser->at += strspn(parser->at, BLANKS);
    return !*parser->at || *parser->at == '#';
}

static bool take(struct parser *parser, const char *mark)
{
    if (at_end(parser) || !text_starts_with(parser->at, mark))
        return false;
    parser->at += strlen(mark);
    return true;
}

static const char *take_until(struct parser *parser, const char *stops)
{
    size_t length = strcspn(parser->at, stops);
    parser->at += length;
    return keep(parser, parser->at - length, length);
}

static const char *take_word(struct parser *parser, const char *stops)
{
    return at_end(parser) ? "" : take_until(parser, stops);
}

static struct error *parse_list_use(struct parser *parser, struct values *values)
{
    const char *name = take_until(parser, BLANKS ",");
    const struct values *list = table_find(&parser->lists, name, strlen(name));
    if (!list)
        return error_create(ERROR_USAGE, "no earlier line says 'list %s = ...'", name);
    if (values->count + list->count > LIMIT_WORDS)
        return error_create(ERROR_USAGE, "a list may hold %d values at most", LIMIT_WORDS);
    if ((parser->words += list->count) > LIMIT_FILE_WORDS)
        return error_create(ERROR_USAGE, "a file may take %d values from its lists at most",
                            LIMIT_FILE_WORDS);
    for (size_t i = 0, count = list->count; i < count; i++)
        VECTOR_PUSH(values, list->items[i]);
    return NULL;
}

static struct error *parse_value(struct parser *parser, struct values *values)
{
    if (take(parser, "$"))
        return parse_list_use(parser, values);
    bool quoted = take(parser, "\"");
    const char *word = quoted ? take_until(parser, "\"") : take_word(parser, BLANKS ",");
    if (quoted && !take(parser, "\""))
        return error_create(ERROR_USAGE, "a quotation mark is not closed");
    if (!*word)
        return error_create(ERROR_USAGE, "a value is missing after '=' or ','");
    if (!quoted && strchr(word, '='))
        return error_create(ERROR_USAGE, "a value is missing before '%s'; if that is one, quote it",
                            word);
    VECTOR_PUSH(values, word);
    return NULL;
}

static struct error *parse_values(struct parser *parser, struct values *values)
{
    do
        TRY(parse_value(parser, values));
    while (take(parser, ","));
    return NULL;
}

/* A second line for one name adds to the list. */
static struct error *parse_list(struct parser *parser)
{
    const char *name = take_word(parser, BLANKS "=");
    if (!*name || !take(parser, "="))
        return error_create(ERROR_USAGE, "write a list as 'list NAME = VALUE,VALUE'");
    TRY(parse_values(parser,
                     table_get(&parser->lists, name, strlen(name), sizeof(struct values), NULL)));
    if (!at_end(parser))
        return error_create(ERROR_USAGE, "a comma is missing before '%s'", parser->at);
    return NULL;
}

static struct error *parse_condition(struct parser *parser, bool of_one_frame,
                                     struct condition *condition)
{
    const char *name = take_word(parser, BLANKS "!=");
    condition->negated = take(parser, "!=");
    if (!condition->negated && !take(parser, "="))
        return error_create(ERROR_USAGE, "'%s' is not FACT=VALUE; for a function, write %s=%s",
                            name, of_one_frame ? "function" : "stack", name);
    TRY(fact_by_name(name, of_one_frame, &condition->fact));
    if (condition->fact->of_frame || condition->fact->words)
        condition->index = parser->rules->frame_conditions++;

    struct values values = {0};
    struct error *error = parse_values(parser, &values);
    for (size_t i = 0; !error && i < values.count; i++)
        error = condition_add_choice(condition, condition->fact->any_case
                                                    ? keep_lower_case(parser, values.items[i])
                                                    : values.items[i]);
    VECTOR_DEINIT(&values);
    return error;
}

static struct error *parse_kind(struct parser *parser, const char *kind, const char *what,
                                struct rule *rule)
{
    rule->kind = keep_lower_case(parser, kind);
    if (!*kind || rule->kind[strspn(rule->kind, "abcdefghijklmnopqrstuvwxyz0123456789-_")])
        return error_create(ERROR_USAGE, "'%s' is not a %s; use letters, digits, - and _", kind,
                            what);
    return NULL;
}

/* The first word of a line, and what belongs to it. Gives the list that the line goes in. */
static struct error *parse_head(struct parser *parser, const char *word, struct rule *rule,
                                struct rule_list **list)
{
    static const char *const roles[ROLE_COUNT] = {
        [ROLE_LIBRARY] = "library",         [ROLE_SYSTEM] = "system",
        [ROLE_STARTER] = "starter",         [ROLE_RUNTIME] = "runtime",
        [ROLE_LOCKING] = "locking",         [ROLE_WAITING] = "waiting",
        [ROLE_INTERPRETER] = "interpreter", [ROLE_PROGRESS] = "progress",
        [ROLE_HELPER_ENTRY] = "helper",     [ROLE_LOADER] = "loader",
        [ROLE_RANK_THREAD] = "rank",
    };
    static const char *const names[ROLE_COUNT] = {[ROLE_RUNTIME] = "runtime's name",
                                                  [ROLE_HELPER_ENTRY] = "helper's name",
                                                  [ROLE_LOADER] = "loader's part"};
    rule->kind = keep_lower_case(parser, "");
    for (enum frame_role role = 0; role < ROLE_COUNT; role++) {
        *list = &parser->rules->frames[role];
        if (!strcasecmp(word, roles[role]))
            return names[role] ? parse_kind(parser, take_word(parser, BLANKS), names[role], rule)
                               : NULL;
    }
    *list = &parser->rules->frames[ROLE_RUNTIME];
    if (!strcasecmp(word, RUNTIME_MPI))
        return parse_kind(parser, word, "runtime's name", rule);
    *list = &parser->rules->samples;
    const char *kind;
    if (!category_parse(word, &rule->category, &kind))
        return error_create(ERROR_USAGE, "'%s' is not a category; they are " CATEGORY_NAMES, word);
    return kind ? parse_kind(parser, kind, "kind", rule) : NULL;
}

static struct error *parse_label(struct parser *parser, struct rule *rule)
{
    if (rule->category != CATEGORY_LOCK)
        return error_create(ERROR_USAGE, "only a rule for lock wait can have a label");
    struct values values = {0};
    struct error *error = parse_value(parser, &values);
    if (!error && values.count) {
        AUTO_FREE char *label = text_clean(values.items[0]);
        rule->label = keep(parser, label, strlen(label));
    }
    VECTOR_DEINIT(&values);
    return error;
}

static struct error *parse_line(struct parser *parser, struct rule rule)
{
    if (at_end(parser))
        return NULL;
    rule.text = keep(parser, parser->at, strlen(parser->at));
    const char *word = take_word(parser, BLANKS);
    if (!strcasecmp(word, "list"))
        return parse_list(parser);

    struct rule_list *list;
    TRY(parse_head(parser, word, &rule, &list));
    bool of_one_frame = list != &parser->rules->samples;
    if (!of_one_frame && take(parser, "label="))
        TRY(parse_label(parser, &rule));
    rule.may_be_lock =
        !of_one_frame && rule.category != CATEGORY_LOCK && take(parser, "may-be=lock");
    if (at_end(parser))
        return error_create(ERROR_USAGE, "'%s' needs a condition, such as %s=NAME", word,
                            of_one_frame ? "function" : "stack");

    rule.native_only = of_one_frame && parser->builtin;
    VECTOR_PUSH(list, rule);
    struct rule *added = &list->items[list->count - 1];
    while (!at_end(parser)) {
        struct condition *condition = VECTOR_AT(&added->conditions, added->conditions.count);
        TRY(parse_condition(parser, of_one_frame, condition));
        enum reach reach = condition->fact->reach;
        added->native_only &= strcmp(condition->fact->name, "language") != 0;
        added->by_lock_call |=
            !condition->negated && (reach == REACH_LOCKING || reach == REACH_WAITING);
    }
    return NULL;
}

static struct error *parse_lines(struct parser *parser, const char *text, const char *source)
{
    if (text_starts_with(text, BYTE_ORDER_MARK))
        text += strlen(BYTE_ORDER_MARK);
    for (unsigned number = 1; *text; number++) {
        size_t length = strcspn(text, "\r\n");
        AUTO_FREE char *line = xstrndup(text, length);
        for (char *tab = line; (tab = strchr(tab, '\t'));)
            *tab = ' ';
        text += length;
        text += text_starts_with(text, "\r\n") ? 2 : *text != 0;

        parser->at = line;
        struct error *cause = parse_line(parser, (struct rule){.source = source, .line = number});
        parser->at = NULL;
        if (cause) {
            struct error *error =
                error_create(ERROR_USAGE, "%s:%u: %s", source, number, cause->message);
            error_destroy(cause);
            return error;
        }
    }
    return NULL;
}

static struct error *parse_text(struct rules *rules, const char *text, const char *source)
{
    struct parser parser = {.rules = rules, .builtin = text == builtin_rules};
    AUTO_FREE char *name = text_clean(source);
    struct error *error = parse_lines(&parser, text, table_intern(&rules->strings, name));
    TABLE_FOR_EACH (struct values, list, &parser.lists)
        VECTOR_DEINIT(list);
    table_deinit(&parser.lists);
    return error;
}

struct error *rules_create(const char *text, const char *source, struct rules **rules)
{
    *rules = NEW(struct rules);
    struct error *error = text ? parse_text(*rules, text, source) : NULL;
    if (!error)
        error = parse_text(*rules, builtin_rules, "built-in");
    if (error) {
        rules_destroy(*rules);
        *rules = NULL;
    }
    return error;
}

static void rule_list_deinit(struct rule_list *list)
{
    VECTOR_FOR_EACH (rule, list) {
        VECTOR_FOR_EACH (condition, &rule->conditions)
            VECTOR_DEINIT(&condition->choices);
        VECTOR_DEINIT(&rule->conditions);
    }
    VECTOR_DEINIT(list);
}

void rules_destroy(struct rules *rules)
{
    if (!rules)
        return;
    rule_list_deinit(&rules->samples);
    for (enum frame_role role = 0; role < ROLE_COUNT; role++)
        rule_list_deinit(&rules->frames[role]);
    table_deinit(&rules->strings);
    free(rules);
}

static bool is_first_of_its_kind(const struct rules *rules, const struct rule *rule)
{
    const struct rule *first = rules->samples.items;
    while (first->category != rule->category || first->kind != rule->kind)
        first++;
    return first == rule;
}

struct error *rules_find_kind(const struct rules *rules, const char *text, enum category *category,
                              const char **kind)
{
    if (!category_parse(text, category, kind))
        return error_create(ERROR_USAGE, "'%s' is not a category; they are " CATEGORY_NAMES, text);
    /* A recording may come from a kernel with calls that this one lacks. */
    if (!*kind || (*category == CATEGORY_SYSCALL && **kind))
        return NULL;
    AUTO_FREE char *kinds = NULL;
    VECTOR_FOR_EACH (rule, &rules->samples) {
        if (rule->category != *category || !*rule->kind || !is_first_of_its_kind(rules, rule))
            continue;
        if (!strcasecmp(rule->kind, *kind))
            return NULL;
        text_append(&kinds, ", ", rule->kind);
    }
    return error_create(ERROR_USAGE, "%s has no kind '%s'; it has %s", category_name(*category),
                        *kind, kinds);
}
