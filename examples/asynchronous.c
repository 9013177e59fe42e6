/* Stores many activations without waiting for each, as an invoker would. Writes that are in
 * flight together share a commit.
 *
 *     cc asynchronous.c $(pkg-config --cflags --libs actstore) && ./a.out */
#include <actstore/actstore.h>

#include <stdio.h>
#include <stdlib.h>

enum {
    RECORDS = 1000 /* below queue.max, past which a submission fails with ACTSTORE_BUSY */
};

/* Runs on the store's thread, so it must not block. It owns the result or the error. */
static void on_put(actstore_status status, actstore_result *result, actstore_error *error,
                   void *user)
{
    int *stored = user;
    *stored += status == ACTSTORE_OK;
    actstore_result_free(result);
    actstore_error_free(error);
}

static actstore_status submit(actstore_store *store, unsigned number, int *stored,
                              actstore_error **error)
{
    char record[512]; /* the call copies it */
    int length =
        snprintf(record, sizeof record,
                 "{\"namespace\":\"orchard\",\"name\":\"weigh\",\"activationId\":\"%032x\","
                 "\"subject\":\"scales\",\"version\":\"1.0.0\",\"publish\":false,"
                 "\"start\":%lld,\"annotations\":[],\"logs\":[],"
                 "\"response\":{\"statusCode\":0,\"result\":{\"crate\":%u}}}",
                 number, 1700000000000LL + number, number);
    return actstore_put_async(store, record, (size_t)length, 0, on_put, stored, NULL, error);
}

int main(void)
{
    actstore_config *config = NULL;
    actstore_store *store = NULL;
    actstore_error *error = NULL;
    int stored = 0;

    int failed = actstore_config_new(&config, &error) ||
                 actstore_config_set(config, "connection", ":memory:", &error) ||
                 actstore_open(config, &store, &error);
    for (unsigned number = 0; number < RECORDS && !failed; number++) {
        failed = submit(store, number, &stored, &error);
    }
    if (failed) {
        fprintf(stderr, "%s\n", actstore_error_message(error));
    }
    actstore_error_free(error);
    actstore_config_free(config);

    /* Waits for every callback, after which `stored` is this thread's again. */
    actstore_close(store);
    printf("Stored %d of %d records.\n", stored, RECORDS);
    return stored == RECORDS ? EXIT_SUCCESS : EXIT_FAILURE;
}
