/* Files that are no recordings, break the format's rules, or pass its limits. */
#include "aggregate/recording/recording.h"
#include "base/limits.h"
#include "tests/unit/support/recorded.h"
#include "tests/unit/support/transcript.h"
#include "tests/unit/support/unit.h"

#include <string.h>

/* Records are written here with ' for ". */
#define HEADER "{'type':'run','format':'stackshot','version':1,'stop':'all'}\n"
#define THREAD                                                \
    HEADER "{'type':'process','id':0,'name':'p','rank':-1}\n" \
           "{'type':'thread','id':0,'process':0,'name':'t'}\n"
#define STACK \
    THREAD "{'type':'frame','id':0,'function':'f'}\n{'type':'stack','id':0,'frames':[0]}\n"
#define SHOT(keys) "{'type':'shot','time_ns':5,'weight_ns':1," keys "}\n"
#define SAMPLE(keys) SHOT("'threads':[0],'samples':[{'thread':0," keys "}]")
#define END "{'type':'end','reason':'done'}\n"

static void add_records(struct recorded *file, const char *records)
{
    for (; *records; records++)
        VECTOR_PUSH(file, *records == '\'' ? '"' : *records);
}

/* Empties the file. */
static void assert_refused(struct recorded *file, const char *words)
{
    AUTO_TRANSCRIPT(got);
    assert_error(recorded_read(file, file->count, &got.sink), ERROR_FORMAT, words);
    assert_int_equal(got.counts[EVENT_RUN_BEGIN], got.counts[EVENT_RUN_END]);
    VECTOR_DEINIT(file);
}

TEST(other_files_are_told_apart)
{
    static const char *const texts[] = {"hello\n", "\x7f\x45LF", "{\"shots\": 200}\n", "\x1f\x8b"};
    struct recorded file = {0};
    assert_refused(&file, "x.stackshot: empty");
    for (size_t i = 0; i < ARRAY_LENGTH(texts); i++) {
        recorded_add_text(&file, texts[i]);
        assert_refused(&file, "x.stackshot: not a stackshot recording");
        recorded_add_member(&file, texts[i], strlen(texts[i]));
        assert_false(recording_recognise(file.items, file.count));
        assert_refused(&file, "x.stackshot: not a stackshot recording");
    }
}

TEST(records_that_break_the_rules_are_refused)
{
    static const struct {
        const char *records, *words;
    } cases[] = {
        {"{'type':'run','format':'stackshot','version':2,'sampler':'9.1'}\n",
         "format 2, written by stackshot 9.1, is newer"},
        {HEADER "{'type':\n", "x.stackshot, line 2: invalid JSON"},
        {HEADER "[]\n", "no \"type\""},
        {HEADER "{'type':'frame','id':1,'function':'f'}\n", "frame's \"id\""},
        {HEADER "{'type':'frame','id':0}\n", "frame's \"function\""},
        {HEADER "{'type':'frame','id':0,'function':null}\n", "frame's \"function\""},
        {HEADER "{'type':'frame','id':0,'function':'f','module':0}\n", "frame's \"module\""},
        {HEADER "{'type':'stack','id':0,'frames':[]}\n", "stack's \"frames\""},
        {HEADER "{'type':'stack','id':0,'frames':[0]}\n", "stack's \"frames\""},
        {STACK "{'type':'stack','id':2,'frames':[0]}\n", "stack's \"id\""},
        {STACK "{'type':'stack','id':1,'replaces':1,'frames':[0]}\n", "stack's \"replaces\""},
        {STACK "{'type':'stack','id':1,'end':'abridged','frames':[0]}\n", "stack's \"end\""},
        {STACK "{'type':'stack','id':1,'replaces':0,'frames':[0]}\n" SAMPLE("'stack':0"),
         "sample's \"stack\""},
        {HEADER "{'type':'process','id':0,'name':'p','rank':-2}\n", "\"rank\""},
        {HEADER "{'type':'shot','time_ns':5,'weight_ns':0}\n", "\"weight_ns\""},
        {HEADER SHOT("'late':1"), "\"late\""},
        {HEADER SHOT("'late':true") "{'type':'shot','time_ns':4,'weight_ns':1}\n", "before"},
        {HEADER END SHOT("'late':true"), "follows the end"},
        {THREAD "{'type':'thread','id':0,'process':0,'name':'t'}\n", "thread's \"id\""},
        {THREAD "{'type':'process-end','process':0}\n", "before its threads"},
        {THREAD "{'type':'rename','thread':1,'name':'u'}\n", "rename's \"thread\""},
        {THREAD "{'type':'thread-end','thread':0}\n" SAMPLE("'cpu':1"), "sample's \"thread\""},
        {THREAD "{'type':'process','id':1,'name':'p','rank':0}\n"
                "{'type':'usage','process':1,'thread':0}\n",
         "usage's \"process\""},
        {THREAD SHOT("'threads':[0]"), "\"threads\""},
        {THREAD SHOT("'threads':[0,[0,0]],'samples':[{'thread':0}]"), "\"threads\""},
        {THREAD SHOT("'threads':[[0,4000000000]],'samples':[{'thread':0}]"), "\"threads\""},
        {THREAD SAMPLE("'state':'flying'"), "\"state\""},
        {THREAD SAMPLE("'stack':-1"), "\"stack\""},
        {THREAD SAMPLE("'cpu':1e3"), "\"cpu\""},
        {THREAD SAMPLE("'arguments':['0x']"), "\"arguments\""},
        {THREAD SAMPLE("'arguments':['0x1','0x1','0x1','0x1','0x1','0x1','0x1']"), "\"arguments\""},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        struct recorded file = {0};
        add_records(&file, cases[i].records);
        assert_refused(&file, cases[i].words);
    }
}

TEST(unknown_keys_and_types_are_ignored_and_text_is_cleaned)
{
    struct recorded file = {0};
    add_records(&file, THREAD "{'type':'future','id':7}\n"
                              "{'type':'rename','thread':0,'name':'a\\nb'}\n" SAMPLE(
                                  "'future':[{}],'wchan':'\\u001b[2J'") END);
    AUTO_TRANSCRIPT(got);
    assert_ok(recorded_read(&file, file.count, &got.sink));
    assert_int_equal(got.counts[EVENT_WARNING], 0);
    assert_non_null(strstr(got.text, "a\\x0ab"));
    assert_non_null(strstr(got.text, "\\x1b[2J"));
    VECTOR_DEINIT(&file);
}

/* A header's member, then `count` members that each hold `size` bytes of `line` over and over. */
static void add_bomb(struct recorded *file, const char *line, size_t size, unsigned count)
{
    struct recorded text = {0}, member = {0};
    add_records(&text, HEADER);
    recorded_add_member(file, text.items, text.count);
    for (text.count = 0; text.count < size;)
        recorded_add_text(&text, line);
    recorded_add_member(&member, text.items, text.count);
    while (count--)
        recorded_add_bytes(file, member.items, member.count);
    VECTOR_DEINIT(&text);
    VECTOR_DEINIT(&member);
}

TEST(gzip_bombs_are_refused)
{
    AUTO_FREE char *blanks = xasprintf("%65536s", "");
    AUTO_FREE char *record = xasprintf("{\"type\":\"future\"}%s\n", blanks);
    struct recorded file = {0};
    add_bomb(&file, blanks, 1 << 20, 1000);
    assert_refused(&file, "longer than the limit of 2 MiB");
    add_bomb(&file, blanks, LIMIT_MEMBER + 1, 1);
    assert_refused(&file, "more than the limit of 32 MiB");
    add_bomb(&file, record, 1 << 20, 1000);
    assert_refused(&file, "limit of 250 times its size");
}

TEST(too_many_threads_are_refused)
{
    struct recorded file = {0};
    add_records(&file, THREAD);
    for (unsigned id = 1; id <= LIMIT_THREADS; id++) {
        AUTO_FREE char *record = xasprintf("{'type':'thread','id':%u,'process':0,'name':''}\n", id);
        add_records(&file, record);
    }
    assert_refused(&file, "limit of 100000 thread records");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(other_files_are_told_apart),
        cmocka_unit_test(records_that_break_the_rules_are_refused),
        cmocka_unit_test(unknown_keys_and_types_are_ignored_and_text_is_cleaned),
        cmocka_unit_test(gzip_bombs_are_refused),
        cmocka_unit_test(too_many_threads_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
