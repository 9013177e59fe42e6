#include "record/mistakes.h"

#include "base/json.h"

#define INSTEAD "give the output of `wsk activation list --full`, or a dump of the database"

static const char poll_output[] =
    "this is the output of `wsk activation poll`, which shows only logs; " INSTEAD;
static const char python_repr[] =
    "this is a Python dict as print() shows it, not JSON; write it with json.dumps";
const char mistake_of_colour[] =
    "this JSON has a terminal's colour codes in it; save it again with colour turned off";
static const char web_page[] = "this JSON has non-breaking spaces between its tokens, as if copied "
                               "from a web page; replace them with spaces";
static const char file_storage[] =
    "this is a log from OpenWhisk's file storage, which takes records apart; " INSTEAD;
static const char doctl_list[] = "this is the output of `doctl serverless activations list`, which "
                                 "holds only summaries; list with --full";
static const char bare_row[] =
    "this CouchDB row has no document; dump the database with include_docs=true";
static const char bare_hit[] =
    "this Elasticsearch hit has no _source; search without turning _source off";

/* A kind is told by how its text begins, by bytes inside an object, or by members. */
static const struct mistake {
    const char *message;
    const char *prefix;
    const char *bytes;
    const char *members[2];
    const char *value; /* of the first member, as JSON; NULL for any */
} mistakes[] = {
    {poll_output, .prefix = "Activation: '"},
    {poll_output, .prefix = "Polling for activation logs"},
    {python_repr, .prefix = "{'"},
    {mistake_of_colour, .bytes = "\x1b["},
    {web_page, .bytes = "\n\xc2\xa0"},
    {web_page, .bytes = "\":\xc2\xa0"},
    {file_storage, .members = {"type", "message"}, .value = "\"user_log\""},
    {file_storage, .members = {"type", "activationId"}, .value = "\"activation_record\""},
    {doctl_list, .members = {"subject", "statusCode"}, .value = "\"\""},
    {bare_row, .members = {"id", "key"}},
    {bare_hit, .members = {"_index", "_score"}},
};

static bool matches(const struct mistake *mistake, struct span text)
{
    if (mistake->prefix) {
        return span_starts_with(text, mistake->prefix);
    }
    if (mistake->bytes) {
        return json_begins(text, '{') &&
               memmem(text.data, text.length, mistake->bytes, strlen(mistake->bytes));
    }
    struct span value = json_member(text, mistake->members[0]);
    return value.data && (!mistake->value || span_is(value, mistake->value)) &&
           json_member(text, mistake->members[1]).data;
}

const char *mistake_of(struct span text)
{
    for (size_t i = 0; i < COUNT_OF(mistakes); i++) {
        if (matches(&mistakes[i], text)) {
            return mistakes[i].message;
        }
    }
    return NULL;
}
