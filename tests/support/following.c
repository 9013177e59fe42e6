#include "support/following.h"

actstore_error *try_follow(actstore_store *store, const char *terms, const char *token,
                           actstore_stream **out)
{
    actstore_query *query = query_of("guest", terms);
    actstore_error *error = NULL;
    actstore_follow(store, query, token, out, &error);
    actstore_query_free(query);
    return error;
}

actstore_stream *follow(actstore_store *store, const char *terms)
{
    actstore_stream *stream = NULL;
    assert_ok(try_follow(store, terms, NULL, &stream));
    return stream;
}

void resume(actstore_store *store, actstore_stream **stream)
{
    const char *token = NULL;
    actstore_stream *old = *stream;
    assert_int_equal(actstore_stream_token(old, &token, NULL), ACTSTORE_OK);
    assert_ok(try_follow(store, "", token, stream));
    actstore_stream_free(old);
}
