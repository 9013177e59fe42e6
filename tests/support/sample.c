#include "support/sample.h"

#include "support/check.h"

#define MEMBERS_MAX 24

void sample_text(struct buffer *out, ...)
{
    const char *members[MEMBERS_MAX][2] = {
        {"namespace", "\"orchard\""},
        {"name", "\"prune\""},
        {"activationId", "\"" SAMPLE_ID "\""},
        {"version", "\"0.0.2\""},
        {"publish", "false"},
        {"annotations", "[{\"key\":\"path\",\"value\":\"tools/trees/prune\"}]"},
        {"start", "1700000000000"},
        {"end", "1700000000040"},
        {"duration", "35"},
        {"subject", "\"orchard-ci\""},
        {"logs", "[\"snip\"]"},
        {"response", "{\"statusCode\":1,\"result\":{\"error\":\"blunt\"}}"},
    };
    va_list arguments;
    va_start(arguments, out);
    for (const char *name; (name = va_arg(arguments, const char *)) != NULL;) {
        size_t i = 0;
        while (members[i][0] && strcmp(members[i][0], name) != 0) {
            i++;
        }
        members[i][0] = name;
        members[i][1] = va_arg(arguments, const char *);
    }
    va_end(arguments);
    char separator = '{';
    for (size_t i = 0; members[i][0]; i++) {
        if (members[i][1]) {
            buffer_printf(out, "%c\"%s\":%s", separator, members[i][0], members[i][1]);
            separator = ',';
        }
    }
    buffer_append_text(out, "}");
}

struct record *sample_import(struct span text)
{
    struct record *record = NULL;
    assert_ok(record_import(text, &record));
    assert_non_null(record);
    return record;
}

void append_repeated(struct buffer *out, const char *piece, size_t count)
{
    struct span text = span_of(piece);
    for (size_t i = 0; i < count; i++) {
        buffer_append_span(out, text);
    }
}

size_t random_below(uint64_t *state, size_t bound)
{
    return (size_t)(random_next(state) % bound);
}

struct filter sample_filter(struct runtime *runtime)
{
    static const char *const values[][4] = {
        [TERM_NAME] = {"a", "a", "a 0", "a 00"},
        [TERM_STATUS] = {"success", "failure", "application_error", "internal_error"},
    };
    _Static_assert(COUNT_OF(values) == FIRST_SCANNED_TERM,
                   "each exact term needs values to be tested with");
    struct filter filter = {0};
    for (enum term term = 0; term < FIRST_SCANNED_TERM; term++) {
        if (runtime_random(runtime) % 2) {
            const char *value = values[term][runtime_random(runtime) % COUNT_OF(values[term])];
            assert_ok(filter_set(&filter, "ns", term, value));
        }
    }
    return filter;
}
