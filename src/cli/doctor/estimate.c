#include "cli/doctor/estimate.h"

#include "base/json.h"

#include <math.h>
#include <stdlib.h>

/* The readers of the benchmark. */
#define POLLS_PER_S 0.5
#define POLLER_LIFE_S 900.0
#define PLAIN_LISTS_PER_S (300.0 / 3600)

/* The defaults of persist.interval and view.ttl. */
#define ROUNDS_PER_S 0.5
#define VIEW_TTL_MS HOUR_MS

/* OpenWhisk's own container lacks the composite index. */
#define COMPOSITE_RU 0.38

/* These are fitted to the benchmark's trace. A minute can be this much busier than the few around
 * it. view.fill=auto copies all records of the namespaces that are polled, which are seldom the
 * busy ones, and some of the others before it pauses them. Each of several writers does that. */
#define BUSIEST_MINUTE 1.08
#define SHARE_COPIED_BY_A_PERSISTER 0.02
#define SHARE_COPIED_BY_WRITERS 0.06
#define SHARE_COPIED_FOR_ONE_POLLER 0.01

static double number(struct span object, const char *name)
{
    struct span value = json_member(object, name);
    return value.data ? strtod(value.data, NULL) : 0;
}

static double charge(struct span measured, const char *name)
{
    struct span both = json_member(json_member(measured, "charges"), name);
    return number(both, json_begins(json_member(both, "measured"), 'n') ? "modelled" : "measured");
}

struct workload workload_read(struct span measured, double pollers)
{
    struct workload load = {.records_per_s = number(measured, "records_per_s"),
                            .busiest_records_per_s = number(measured, "busiest_records_per_s"),
                            .record_kb = number(measured, "record_kb"),
                            .stored_gb = number(measured, "stored_kb") / (1024 * 1024),
                            .ranges = number(measured, "ranges"),
                            .regions = number(measured, "regions"),
                            .pollers = pollers,
                            .query_ru = charge(measured, "query"),
                            .feed_page_ru = charge(measured, "feed_page"),
                            .feed_kb_ru = charge(measured, "feed_kb"),
                            .write_ru = charge(measured, "write"),
                            .copy_ru = charge(measured, "copy")};
    if (load.stored_gb == 0) {
        load.stored_gb = price_stored_gb(load.records_per_s, load.record_kb,
                                         (int64_t)number(measured, "ttl_ms"));
    }
    return load;
}

/* The records a second at which all ranges would be as busy as the busiest is in its busiest
 * minute. Ids fall at random, so a range that expects n records gets n give or take √n, and the
 * unluckiest of R ranges is about √(2 ln R) times that above the rest. */
static double peak_records_per_s(double per_s, double ranges)
{
    double expected = per_s * 60 / ranges;
    return (expected * BUSIEST_MINUTE + sqrt(2 * log(ranges) * expected)) * ranges / 60;
}

/* A round reads one page of each range, and another where the first had changes. */
static double feed_pages_per_s(const struct workload *load, double rounds_per_s)
{
    double changes = load->records_per_s / rounds_per_s / load->ranges;
    return rounds_per_s * load->ranges * (2 - exp(-changes));
}

static struct demand primary_demand(const struct workload *load, struct deployment_plan plan)
{
    double write_ru = load->write_ru - (plan.setup == SETUP_DIRECT_WRITES ? 0 : COMPOSITE_RU);
    double feeds = plan.setup == SETUP_LOCAL_VIEW ? plan.readers : plan.setup == SETUP_PERSISTER;
    double record_ru = write_ru + feeds * load->record_kb * load->feed_kb_ru;

    /* With a view, a poller asks the primary only when it arrives. */
    double fan_outs_per_s =
        PLAIN_LISTS_PER_S +
        load->pollers * (plan.setup == SETUP_OPENWHISK ? POLLS_PER_S : 1 / POLLER_LIFE_S);
    bool idles = plan.setup == SETUP_LOCAL_VIEW && load->pollers == 0;
    double pages_per_s = feeds * feed_pages_per_s(load, idles ? PLAIN_LISTS_PER_S : ROUNDS_PER_S);
    double steady_ru_per_s =
        fan_outs_per_s * load->ranges * load->query_ru + pages_per_s * load->feed_page_ru;

    return (struct demand){
        .mean_ru_per_s = steady_ru_per_s + load->records_per_s * record_ru,
        .writes_ru_per_s = load->records_per_s * write_ru,
        .peak_ru_per_s = steady_ru_per_s +
                         peak_records_per_s(load->busiest_records_per_s, load->ranges) * record_ru,
        .stored_gb = load->stored_gb};
}

static struct demand view_demand(const struct workload *load, struct deployment_plan plan)
{
    double share =
        plan.setup == SETUP_PERSISTER ? SHARE_COPIED_BY_A_PERSISTER : SHARE_COPIED_BY_WRITERS;
    share += SHARE_COPIED_FOR_ONE_POLLER * sqrt(load->pollers);
    share = plan.copies_all ? 1 : fmin(share, 1);
    double polls_ru_per_s = load->pollers * POLLS_PER_S * load->query_ru;
    double copies_ru_per_s = share * load->records_per_s * load->copy_ru;
    return (struct demand){
        .mean_ru_per_s = polls_ru_per_s + copies_ru_per_s,
        .writes_ru_per_s = copies_ru_per_s,
        .peak_ru_per_s = polls_ru_per_s +
                         peak_records_per_s(share * load->busiest_records_per_s, 1) * load->copy_ru,
        .stored_gb = price_stored_gb(share * load->records_per_s, load->record_kb, VIEW_TTL_MS)};
}

struct estimate estimate_of(const struct workload *load, struct deployment_plan plan)
{
    struct invoice invoice = {0};
    price_add(&invoice, primary_demand(load, plan));
    double primary_ru_per_s = invoice.provisioned_ru_per_s;
    if (plan.setup == SETUP_PERSISTER || plan.setup == SETUP_DIRECT_WRITES) {
        price_add(&invoice, view_demand(load, plan));
    }
    return (struct estimate){
        .consumed_ru_per_s = invoice.consumed_ru_per_s,
        .primary_ru_per_s = primary_ru_per_s,
        .view_ru_per_s = invoice.provisioned_ru_per_s - primary_ru_per_s,
        .dollars = load->regions * (invoice.throughput_dollars + invoice.storage_dollars),
        .serverless_dollars =
            load->regions * (invoice.serverless_dollars + invoice.storage_dollars)};
}
