#include "persist/rejects.h"

#include "base/timestamp.h"
#include "base/utf8.h"
#include "persist/files.h"
#include "persist/spool.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <openssl/evp.h>
#include <stdio.h>
#include <unistd.h>

#define REJECTS_ROLL_MS 100

/* A batch that fails is cut off again, so that the next begins on a line of its own. */
static actstore_error *append_lines(int fd, const char *path, const struct items *items)
{
    off_t size = lseek(fd, 0, SEEK_END);
    bool sound = size >= 0;
    for (struct item *item = TAILQ_FIRST(items); sound && item;
         item = TAILQ_NEXT(item, queue_link)) {
        for (size_t done = 0; sound && done < item->message.length;) {
            ssize_t written = write(fd, item->message.data + done, item->message.length - done);
            sound = written > 0;
            done += (size_t)written;
        }
    }
    if (sound && fsync(fd) == 0) {
        return NULL;
    }
    actstore_error *error = file_error("write", path);
    (void)!ftruncate(fd, size);
    return error;
}

static actstore_error *write_rejects(struct batch *batch)
{
    char day[TIMESTAMP_SIZE];
    char path[PATH_MAX + TIMESTAMP_SIZE];
    snprintf(path, sizeof path, "%s/%.10s-%016" PRIx64 ".jsonl", batch->folder,
             format_iso_time(batch->wall_ms, day), batch->writer);
    actstore_error *error = folder_make(batch->folder, 0700);
    if (error) {
        return error;
    }
    int fd = open(path, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (fd < 0) {
        return file_error("create", path);
    }
    error = append_lines(fd, path, &batch->items);
    close(fd);
    return error ? error : folder_sync(batch->folder);
}

actstore_error *rejects_open(struct persister *persister)
{
    static const struct spool_kind kind = {write_rejects, OUTCOME_SET_ASIDE};
    const char *folder = persister->runtime->settings->rejects_dir;
    return spool_open(persister, &kind, *folder ? folder : ".", REJECTS_ROLL_MS,
                      &persister->rejects);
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
    if (!item->strand) {
        actstore_error_free(why);
        item_finish(item, OUTCOME_NONE); /* whoever reads it again will set it aside */
        return;
    }
    char now[TIMESTAMP_SIZE];
    struct buffer line = {0};
    buffer_printf(&line, "{\"time\":\"%s\",\"sink\":\"%s\",",
                  format_iso_time(runtime_wall_ms(persister->runtime), now),
                  sink_name(persister->plan->sink));
    if (persister->plan->topic) {
        buffer_printf(&line, "\"topic\":\"%s\",\"partition\":%" PRId32 ",\"offset\":%" PRId64 ",",
                      persister->plan->topic, item->strand->partition, item->offset);
    }
    buffer_printf(&line, "\"status\":\"%s\",\"reason\":", actstore_status_name(why->status));
    buffer_append_quoted(&line, span_of(why->message));
    buffer_append_text(&line, ",");
    append_message(buffer_span(&item->message), &line);
    buffer_append_text(&line, "}");

    why = error_context(why, "setting a message aside in %s", spool_folder(persister->rejects));
    persister_warn(persister, why->message);
    actstore_error_free(why);
    spool_add(persister->rejects, item, &line);
}
