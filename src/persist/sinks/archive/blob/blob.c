/* Storage in Azure Blob storage. A file is a block blob and its version is the etag. One request
 * writes all of it, so a reader sees the whole or none, and the reply says that it is durable. */
#include "base/timestamp.h"
#include "io/coroutine.h"
#include "io/http_text.h"
#include "persist/sinks/archive/blob/listing.h"
#include "persist/sinks/archive/blob/request.h"
#include "persist/sinks/archive/storage.h"

#include <stdlib.h>

/* Of a read, as the transport limits a reply. */
#define PIECE_BYTES ((size_t)4 << 20)
#define LISTED_A_PAGE 2000
#define PROBE_NAME ".actstore.probe"

struct blobs {
    struct storage storage;
    struct blob_container container;
    enum storage_use use;
};

/* The frame of every call. */
struct task {
    struct coroutine co;
    struct blobs *blobs;
    struct storage_file *file; /* NULL when opening */
    struct blob_request request;
    struct buffer prefix; /* of a listing */
    struct buffer marker;
    struct buffer names;
    int64_t size; /* of the blob that is being read */
};

static struct blob_request *prepare(struct task *self, const char *method, const char *name)
{
    struct blob_request *request = &self->request;
    request->call = co_call(&self->co);
    request->container = &self->blobs->container;
    request->method = method;
    request->name = name;
    request->body = span_of("");
    buffer_clear(&request->query);
    buffer_clear(&request->headers);
    return request;
}

static int status_of(const struct task *self)
{
    return self->request.http.exchange.status;
}

static struct span reply_header(const struct task *self, const char *name)
{
    return header_value(buffer_span(&self->request.http.exchange.reply_headers), name);
}

/* ---- Listing ---- */

static void ask_for_page(struct task *self, const char *start, int most)
{
    struct blob_request *request = prepare(self, "GET", NULL);
    buffer_clear(&self->prefix);
    buffer_printf(&self->prefix, "%s%s", buffer_text(&request->container->prefix), start);
    buffer_printf(&request->query, "restype=container&comp=list&delimiter=%%2F&maxresults=%d",
                  most);
    if (self->prefix.length > 0) {
        buffer_append_text(&request->query, "&prefix=");
        append_url_encoded(&request->query, buffer_span(&self->prefix), false);
    }
    if (self->marker.length > 0) {
        buffer_append_text(&request->query, "&marker=");
        append_url_encoded(&request->query, buffer_span(&self->marker), false);
    }
    buffer_append_text(&request->query, "&");
    request->query.failed |= self->prefix.failed;
    blob_send(request);
}

static actstore_error *take_page(struct task *self, struct buffer *names)
{
    if (status_of(self) != 200) {
        return blob_refusal(&self->request, "list");
    }
    return error_context(listing_read(buffer_span(&self->request.http.exchange.reply),
                                      buffer_span(&self->prefix), names, &self->marker),
                         "%s", self->blobs->storage.location);
}

static actstore_error *list_folder(struct coroutine *co, actstore_error *error)
{
    struct task *self = (struct task *)co;

    CO_BEGIN(co);
    do {
        CO_TRY(co, ask_for_page(self, self->file->name, LISTED_A_PAGE));
        error = take_page(self, &self->file->content);
    } while (!error && self->marker.length > 0);
    return error;
    CO_END();
}

/* ---- Writing ---- */

/* `version` is NULL to overwrite, and "" to create. */
static void put_blob(struct task *self, const char *name, struct span content, const char *version)
{
    struct blob_request *request = prepare(self, "PUT", name);
    request->body = content;
    buffer_printf(&request->headers,
                  "x-ms-blob-type: BlockBlob\r\ncontent-type: application/%s\r\n",
                  *name == '.' ? "json" : "gzip");
    if (version) {
        append_header(&request->headers, *version ? "if-match" : "if-none-match",
                      span_of(*version ? version : "*"));
    }
    blob_send(request);
}

/* Other refusals share these statuses, such as that of an immutable blob. */
static bool was_changed(const struct task *self)
{
    return blob_failed_with(&self->request, "ConditionNotMet") ||
           blob_failed_with(&self->request, "BlobAlreadyExists") ||
           blob_failed_with(&self->request, "BlobNotFound");
}

static actstore_error *write_file(struct coroutine *co, actstore_error *error)
{
    struct task *self = (struct task *)co;
    struct storage_file *file = self->file;

    CO_BEGIN(co);
    CO_TRY(co, put_blob(self, file->name, buffer_span(&file->content),
                        file->conditional ? file->version : NULL));
    if (file->conditional && was_changed(self)) {
        return error_new(ACTSTORE_CONFLICT, "%s/%s has changed", self->blobs->storage.location,
                         file->name);
    }
    return status_of(self) == 201 ? NULL : blob_refusal(&self->request, "write");
    CO_END();
}

static actstore_error *remove_file(struct coroutine *co, actstore_error *error)
{
    struct task *self = (struct task *)co;

    CO_BEGIN(co);
    CO_TRY(co, blob_send(prepare(self, "DELETE", self->file->name)));
    return status_of(self) == 202 || blob_failed_with(&self->request, "BlobNotFound")
               ? NULL
               : blob_refusal(&self->request, "remove");
    CO_END();
}

/* ---- Reading ---- */

/* Every piece after the first must be of the same version. */
static void ask_for_piece(struct task *self, bool ranged)
{
    const struct storage_file *file = self->file;
    struct blob_request *request = prepare(self, "GET", file->name);
    if (ranged) {
        buffer_printf(&request->headers, "x-ms-range: bytes=%zu-%zu\r\n", file->content.length,
                      file->content.length + PIECE_BYTES - 1);
    }
    if (*file->version) {
        append_header(&request->headers, "if-match", span_of(file->version));
    }
    blob_send(request);
}

static actstore_error *take_piece(struct task *self)
{
    struct storage_file *file = self->file;
    struct span piece = buffer_span(&self->request.http.exchange.reply);
    struct span size = reply_header(self, "content-range"); /* "bytes 0-99/1234" */
    struct span etag = reply_header(self, "etag");
    bool is_whole = status_of(self) == 200 && file->content.length == 0;
    text_cut(&size, '/');
    self->size = (int64_t)piece.length;
    if (!(is_whole ||
          (status_of(self) == 206 && piece.length > 0 && parse_count(size, &self->size))) ||
        etag.length == 0 || !text_copy(etag, file->version, sizeof file->version)) {
        return blob_refusal(&self->request, "read");
    }
    buffer_append_span(&file->content, piece);
    return file->content.failed ? error_no_memory() : NULL;
}

static actstore_error *read_file(struct coroutine *co, actstore_error *error)
{
    struct task *self = (struct task *)co;
    struct storage_file *file = self->file;

    CO_BEGIN(co);
    buffer_clear(&file->content);
    file->version[0] = '\0';
    do {
        CO_TRY(co, ask_for_piece(self, true));
        if (status_of(self) == 416) {
            CO_TRY(co, ask_for_piece(self, false)); /* an empty blob has no range */
        }
        if (!was_changed(self)) {
            error = take_piece(self);
        } else if (*file->version) {
            buffer_clear(&file->content);
            file->version[0] = '\0';
        } else {
            return NULL;
        }
    } while (!error && (int64_t)file->content.length < self->size);
    return error;
    CO_END();
}

/* ---- Opening ---- */

static void create_container(struct task *self)
{
    struct blob_request *request = prepare(self, "PUT", NULL);
    buffer_append_text(&request->query, "restype=container&");
    blob_send(request);
}

static actstore_error *open_container(struct coroutine *co, actstore_error *error)
{
    struct task *self = (struct task *)co;
    struct blobs *blobs = self->blobs;
    struct runtime *runtime = co->job->runtime;

    CO_BEGIN(co);
    if (!runtime->transport &&
        (error = curl_transport_open(runtime->loop, runtime->settings, &runtime->transport))) {
        return error;
    }
    do {
        CO_TRY(co, ask_for_page(self, STORAGE_RECORDS_PREFIX, 1));
        if (blobs->use == STORAGE_CREATE && blob_failed_with(&self->request, "ContainerNotFound")) {
            CO_TRY(co, create_container(self));
            return status_of(self) == 201 ||
                           blob_failed_with(&self->request, "ContainerAlreadyExists")
                       ? NULL
                       : blob_refusal(&self->request, "create the missing container of");
        }
        error = take_page(self, &self->names);
    } while (!error && self->names.length == 0 && self->marker.length > 0);
    blobs->storage.had_records = self->names.length > 0;
    if (error || blobs->use == STORAGE_READ) {
        return error;
    }
    /* No blob has this version, so the reply shows whether we may write, and nothing is written. */
    CO_TRY(co, put_blob(self, PROBE_NAME, span_of("{}"), "\"0x1\""));
    return was_changed(self) ? NULL : blob_refusal(&self->request, "write conditionally to");
    CO_END();
}

/* ---- The storage ---- */

static void clean_up(struct coroutine *co)
{
    struct task *self = (struct task *)co;
    blob_request_free(&self->request);
    buffer_free(&self->prefix);
    buffer_free(&self->marker);
    buffer_free(&self->names);
}

static void start(struct storage *storage, struct call *call, struct storage_file *file,
                  coroutine_body *body)
{
    struct task *self = co_new(sizeof *self, call, body, clean_up);
    if (self) {
        self->blobs = CONTAINER_OF(storage, struct blobs, storage);
        self->file = file;
        co_run(&self->co);
    }
}

static void blobs_open(struct storage *storage, struct call *call)
{
    start(storage, call, NULL, open_container);
}

static void blobs_read(struct storage *storage, struct storage_file *file)
{
    start(storage, &file->call, file, read_file);
}

static void blobs_write(struct storage *storage, struct storage_file *file)
{
    start(storage, &file->call, file, write_file);
}

static void blobs_remove(struct storage *storage, struct storage_file *file)
{
    start(storage, &file->call, file, remove_file);
}

static void blobs_list(struct storage *storage, struct storage_file *folder)
{
    start(storage, &folder->call, folder, list_folder);
}

static void blobs_close(struct storage *storage)
{
    struct blobs *blobs = CONTAINER_OF(storage, struct blobs, storage);
    blob_container_free(&blobs->container);
    free(blobs);
}

actstore_error *blob_storage_new(const char *url, struct storage_options options,
                                 struct storage **out)
{
    static const struct storage_ops ops = {.open = blobs_open,
                                           .read = blobs_read,
                                           .write = blobs_write,
                                           .remove = blobs_remove,
                                           .list = blobs_list,
                                           .close = blobs_close};
    struct blobs *blobs = calloc(1, sizeof *blobs);
    if (!blobs) {
        return error_no_memory();
    }
    actstore_error *error = blob_container_parse(url, options.runtime->settings, &blobs->container);
    if (error) {
        blobs_close(&blobs->storage);
        return error;
    }
    blobs->storage = (struct storage){.ops = &ops, .location = blobs->container.url.data};
    blobs->use = options.use;
    *out = &blobs->storage;
    return NULL;
}
