#include "persist/rejects.h"

#include "base/timestamp.h"
#include "base/utf8.h"
#include "persist/files.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <openssl/evp.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define REJECTS_ROLL_MS 100

/* All that one write touches on its thread. */
struct appending {
    char folder[PATH_MAX];
    char path[PATH_MAX + 2 * TIMESTAMP_SIZE];
    struct buffer lines;
};

/* A batch that fails is cut off again, so that the next begins on a line of its own. */
static actstore_error *append_lines(void *state)
{
    const struct appending *appending = state;
    actstore_error *error = folder_make(appending->folder, 0700);
    if (error) {
        return error;
    }
    int fd = open(appending->path, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (fd < 0) {
        return file_error("create", appending->path);
    }
    off_t size = lseek(fd, 0, SEEK_END);
    if (size < 0 || !file_write_synced(fd, buffer_span(&appending->lines))) {
        error = file_error("write", appending->path);
        (void)!ftruncate(fd, size);
    }
    close(fd);
    return error ? error : folder_sync(appending->folder);
}

static void *discard_appending(void *state)
{
    struct appending *appending = state;
    buffer_free(&appending->lines);
    free(appending);
    return NULL;
}

static const char *folder_of(const struct persister *persister)
{
    const char *folder = persister->runtime->settings->rejects_dir;
    return *folder ? folder : ".";
}

static void on_appended(struct call *call, actstore_error *error)
{
    struct rejects *rejects = call->user;
    if (rejects->appending.state) {
        discard_appending(rejects->appending.state);
    }
    call_finish(&rejects->spool.batch.call, error);
}

static void write_rejects(struct spool *spool)
{
    struct rejects *rejects = CONTAINER_OF(spool, struct rejects, spool);
    struct batch *batch = &spool->batch;
    struct appending *appending = calloc(1, sizeof *appending);
    if (!appending) {
        call_finish(&batch->call, error_no_memory());
        return;
    }
    char day[TIMESTAMP_SIZE];
    snprintf(appending->folder, sizeof appending->folder, "%s", folder_of(spool->persister));
    snprintf(appending->path, sizeof appending->path, "%s/%.10s-%016" PRIx64 ".jsonl",
             folder_of(spool->persister),
             format_iso_time(runtime_wall_ms(spool->persister->runtime), day), batch->writer);
    for (struct item *item = TAILQ_FIRST(&batch->items); item;
         item = TAILQ_NEXT(item, state_link)) {
        buffer_append_span(&appending->lines, buffer_span(&item->message));
    }
    rejects->appending =
        (struct blocking_call){.call = call_new(batch->call.job, on_appended, rejects),
                               .run = append_lines,
                               .discard = discard_appending,
                               .state = appending};
    if (appending->lines.failed) {
        call_finish(&rejects->appending.call, error_no_memory());
    } else {
        run_blocking(&rejects->appending, spool->persister->request->threaded);
    }
}

actstore_error *rejects_new(struct persister *persister)
{
    struct rejects *rejects = persister->rejects = malloc(sizeof *rejects);
    if (!rejects) {
        return error_no_memory();
    }
    *rejects = (struct rejects){.spool = {.persister = persister,
                                          .write = write_rejects,
                                          .outcome = OUTCOME_SET_ASIDE,
                                          .roll_ms = REJECTS_ROLL_MS}};
    spool_init(&rejects->spool);
    return NULL;
}

static bool is_utf8(struct span bytes)
{
    for (size_t at = 0, step = 0; at < bytes.length; at += step) {
        step = utf8_sequence_length((const unsigned char *)bytes.data + at, bytes.length - at);
        if (step == 0) {
            return false;
        }
    }
    return true;
}

static void append_message(struct span bytes, struct buffer *line)
{
    if (is_utf8(bytes)) {
        buffer_append_text(line, "\"message\":");
        buffer_append_quoted(line, bytes);
        return;
    }
    buffer_append_text(line, "\"message_base64\":\"");
    if (buffer_reserve(line, (bytes.length + 2) / 3 * 4)) {
        line->length +=
            (size_t)EVP_EncodeBlock((unsigned char *)line->data + line->length,
                                    (const unsigned char *)bytes.data, (int)bytes.length);
    }
    buffer_append_text(line, "\"");
}

void item_reject(struct item *item, actstore_error *why)
{
    struct persister *persister = item->persister;
    if (!item->queue) {
        actstore_error_free(why);
        item_finish(item, OUTCOME_NONE); /* whoever reads it again will set it aside */
        return;
    }
    char now[TIMESTAMP_SIZE];
    struct buffer line = {0};
    buffer_printf(&line, "{\"time\":\"%s\",\"sink\":\"%s\",",
                  format_iso_time(runtime_wall_ms(persister->runtime), now),
                  persister->plan->sink->name);
    if (persister->plan->topic) {
        buffer_printf(&line, "\"topic\":\"%s\",\"partition\":%" PRId32 ",\"offset\":%" PRId64 ",",
                      persister->plan->topic, item->queue->partition, item->offset);
    }
    buffer_printf(&line, "\"status\":\"%s\",\"reason\":", actstore_status_name(why->status));
    buffer_append_quoted(&line, span_of(why->message));
    buffer_append_text(&line, ",");
    append_message(buffer_span(&item->message), &line);
    buffer_append_text(&line, "}");

    why = error_context(why, "setting a message aside in %s", folder_of(persister));
    persister_warn(persister, why->message);
    actstore_error_free(why);
    spool_add(&persister->rejects->spool, item, &line);
}
