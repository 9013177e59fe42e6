/* What Cosmos DB sends, and what we keep of it: headers, pages, definitions, range listings,
 * session tokens and positions. Every reader gets the whole input. */
#include "fuzz.h"

#include "backend/cosmos/merge.h"
#include "backend/cosmos/rest/container.h"
#include "backend/cosmos/rest/position.h"

static void read_headers(struct span text)
{
    struct reply reply;
    struct clocks clocks = {0};
    if (succeeded(reply_parse(200, text, span_of(""), &reply))) {
        require(text_is_printable(reply.etag) && text_is_printable(reply.continuation) &&
                reply.charge >= 0 && reply.retry_after_ms >= 0);
        clocks_observe(&clocks, reply.date, 1, 2);
    }
}

static void read_page(const struct reply *page, bool counting)
{
    struct merge merge = {.limit = 2, .detail = DETAIL_FULL, .counting = counting};
    if (succeeded(merge_reset(&merge, 2)) && succeeded(merge_add_page(&merge, 0, page))) {
        require(merge_plan(&merge) && merge.rows.count <= merge.limit);
    }
    merge_free(&merge);
}

static void read_session(struct span text)
{
    struct session session = {0};
    struct buffer out = {0};
    succeeded(session_merge(&session, text));
    session_export(&session, &out);
    require(text_is_printable(buffer_span(&out)) &&
            succeeded(session_merge(&session, buffer_span(&out))));
    session_append_header(&session, "1", span_of("0,2,"), &out);
    session_clear(&session);
    buffer_free(&out);
}

/* One object can hold both a position and a listing. */
static void read_position(const struct reply *page)
{
    struct range_map map = {0};
    struct position position;
    struct buffer out = {0};
    bool mapped = succeeded(range_map_add(&map, page)) && range_map_seal(&map);
    require(!mapped || (range_map_holding(&map, "") && range_map_holding(&map, "3FFF")));
    if (succeeded(position_read(page->body, "changes", "", &position)) &&
        (!mapped || succeeded(position_fit(&position, &map)))) {
        position_write(&position, "changes", &out);
        position_free(&position);
        require(succeeded(position_read(buffer_span(&out), "changes", "", &position)));
    }
    position_free(&position);
    range_map_free(&map);
    buffer_free(&out);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct container_plan plan = {
        .name = "c", .key_path = "/id", .composite = {"/namespace", "/start"}};
    struct reply page = {.status = 200, .body = {(const char *)data, size}};
    struct definition definition;
    read_headers(page.body);
    read_page(&page, false);
    read_page(&page, true);
    read_session(page.body);
    read_position(&page);
    succeeded(definition_read(page.body, &plan, &definition));
    return 0;
}
