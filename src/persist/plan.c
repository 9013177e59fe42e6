/* The tables of sources and sinks. No other file of the engine names one. */
#include "persist/plan.h"

#include <stdlib.h>

extern const struct source_type changes_source, kafka_source, local_view_source;
extern const struct sink_type view_sink, primary_sink, both_sink, archive_sink;

static const struct source_type *const sources[] = {&changes_source, &kafka_source};
static const struct sink_type *const sinks[] = {&view_sink, &primary_sink, &both_sink,
                                                &archive_sink};

/* What comes before one of `count` choices in "a, b or c". */
static const char *separator(size_t index, size_t count)
{
    if (index == 0) {
        return "";
    }
    return index + 1 == count ? " or " : ", ";
}

static void append_sources(struct buffer *out)
{
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        buffer_printf(out, "%s%s%s", separator(i, COUNT_OF(sources)), sources[i]->name,
                      sources[i]->address ? sources[i]->address : "");
    }
}

static void append_sinks(bool with_primary, struct buffer *out)
{
    const struct sink_type *choices[COUNT_OF(sinks)];
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(sinks); i++) {
        if (with_primary || !sinks[i]->writes_primary) {
            choices[count++] = sinks[i];
        }
    }
    for (size_t i = 0; i < count; i++) {
        buffer_printf(out, "%s%s", separator(i, count), choices[i]->name);
        if (choices[i]->location) {
            buffer_printf(out, ":%s", choices[i]->location);
        }
    }
}

static actstore_error *parse_source(const char *text, struct plan *plan, struct buffer *choices)
{
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        const struct source_type *source = sources[i];
        if (source->address ? span_starts_with(span_of(text), source->name)
                            : strcmp(text, source->name) == 0) {
            plan->source = source;
            return source->address ? source->parse(text + strlen(source->name), plan) : NULL;
        }
    }
    append_sources(choices);
    return error_new(ACTSTORE_INVALID, "the source must be %s", buffer_text(choices));
}

static actstore_error *parse_sink(const char *text, struct plan *plan, struct buffer *choices)
{
    const char *colon = strchrnul(text, ':');
    for (size_t i = 0; !plan->sink && i < COUNT_OF(sinks); i++) {
        if (span_is((struct span){text, (size_t)(colon - text)}, sinks[i]->name) &&
            (sinks[i]->location ? colon[0] && colon[1] : !colon[0])) {
            plan->sink = sinks[i];
        }
    }
    if (!plan->sink) {
        append_sinks(true, choices);
        /* A URL's query may be a secret. */
        return error_new(ACTSTORE_INVALID, "the sink must be %s, not '%.*s'", buffer_text(choices),
                         (int)strcspn(text, "?"), text);
    }
    if (plan->source->reads_primary && plan->sink->writes_primary) {
        append_sinks(false, choices);
        return error_new(ACTSTORE_INVALID, "%s come from the primary, so their sink is %s",
                         plan->source->name, buffer_text(choices));
    }
    if (plan->sink->location) {
        plan->location = strdup(colon + 1);
        return plan->location ? NULL : error_no_memory();
    }
    return NULL;
}

actstore_error *plan_parse(const char *source, const char *sink, struct plan *plan)
{
    struct buffer choices = {0};
    actstore_error *error = parse_source(source, plan, &choices);
    error = error ? error : parse_sink(sink, plan, &choices);
    buffer_free(&choices);
    return error;
}

actstore_error *plan_for_local_view(struct plan *plan)
{
    if (plan->sink == &both_sink) {
        plan->sink = &primary_sink;
    } else if (plan->sink == &view_sink && plan->source == &changes_source) {
        plan->source = &local_view_source;
    } else if (plan->sink == &view_sink) {
        return error_new(ACTSTORE_INVALID,
                         "a local view (view.connection) is filled only from `changes`");
    }
    return NULL;
}

actstore_error *plan_archive_location(const char **archive)
{
    size_t length = strlen(archive_sink.name);
    if (*archive && strncmp(*archive, archive_sink.name, length) == 0 &&
        (*archive)[length] == ':') {
        *archive += length + 1;
    }
    return *archive && !**archive ? error_new(ACTSTORE_INVALID, "the archive's location is empty")
                                  : NULL;
}

void plan_free(struct plan *plan)
{
    free(plan->address);
    free(plan->topic);
    free(plan->location);
}
