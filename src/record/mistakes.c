#include "record/mistakes.h"

#include "base/json.h"

#define INSTEAD "give the output of `wsk activation list --full`, or a dump of the database"

static const char poll_output[] =
    "this is the output of `wsk activation poll`, which shows only logs; " INSTEAD;
static const char python_repr[] =
    "this is a Python dict as print() shows it, not JSON; write it with json.dumps";
static const char file_storage[] =
    "this is a log from OpenWhisk's file storage, which takes records apart; " INSTEAD;
static const char doctl_list[] = "this is the output of `doctl serverless activations list`, which "
                                 "holds only summaries; list with --full";
static const char bare_row[] =
    "this CouchDB row has no document; dump the database with include_docs=true";
static const char bare_hit[] =
    "this Elasticsearch hit has no _source; search without turning _source off";

/* A kind is told by how its text begins, or by its members. */
static const struct mistake {
    const char *message;
    const char *prefix;
    const char *members[2];
    const char *value; /* of the first member, as JSON; NULL for any */
} mistakes[] = {
    {poll_output, .prefix = "Activation: '"},
    {poll_output, .prefix = "Polling for activation logs"},
    {python_repr, .prefix = "{'"},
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
