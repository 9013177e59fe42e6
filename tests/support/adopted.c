#include "support/adopted.h"

#include "support/openwhisk.h"

/* Above those that the crowd writes. */
#define FIRST_OLD_NUMBER (UINT64_C(1) << 32)

static actstore_store *open_afar(struct adopted *scene, const char *settings)
{
    actstore_store *store = world_open(scene->world, settings);
    world_handle_of(store)->transport->latency_ms = scene->plan.latency_ms;
    world_handle_of(store)->transport->jitter_ms = scene->plan.latency_ms / 5;
    return store;
}

void adopted_open(struct adopted *scene, struct adopted_plan plan)
{
    struct world *world = world_new(1, plan.ranges);
    *scene = (struct adopted){.plan = plan, .world = world};
    sim_controls *view = sim_controls_of(world->sim, VIEW);
    view->ranges = plan.view_ranges;
    view->range_ru_per_s = plan.view_ru_per_s ? plan.view_ru_per_s : SIM_UNLIMITED;
    openwhisk_create_container(world, 7 * DAY_MS);
    world_close(world, world_init(world, "writers=any"));
    world_run(world, 2 * MINUTE_MS);
}

void adopted_close(struct adopted *scene)
{
    crowd_stop(scene->crowd);
    persisting_stop(scene->world, &scene->persister);
    world_free(scene->world);
}

void adopted_start_persister(struct adopted *scene, const char *settings)
{
    persisting_start(&scene->persister, open_afar(scene, settings), "view");
}

void adopted_start_crowd(struct adopted *scene, double writes_per_s)
{
    scene->crowd = crowd_start(scene->world, open_afar(scene, "outage=fail"),
                               (struct crowd_plan){.pollers = scene->plan.pollers,
                                                   .namespaces = scene->plan.namespaces,
                                                   .writes_per_s = writes_per_s});
}

void adopted_fall_behind(struct adopted *scene, double writes_per_s, int64_t for_ms, bool has_run)
{
    if (has_run) {
        adopted_start_persister(scene, "");
        world_run(scene->world, 20 * SECOND_MS);
        persisting_stop(scene->world, &scene->persister);
    }
    uint64_t written = 0;
    for (int64_t second = 1; second <= for_ms / SECOND_MS; second++) {
        for (; (double)written < writes_per_s * (double)second; written++) {
            openwhisk_put(scene->world, (struct activation){
                                            .ns = crowd_namespace(written % scene->plan.namespaces),
                                            .number = FIRST_OLD_NUMBER + written,
                                            .start_ms = world_now_ms(scene->world),
                                            .log_bytes = 720});
        }
        world_run(scene->world, SECOND_MS);
    }
    adopted_start_crowd(scene, writes_per_s);
    world_run(scene->world, 4 * SECOND_MS);
}

static const struct metrics *metrics_of(const struct adopted *scene)
{
    return &scene->persister.store->runtime.metrics;
}

struct adopted_figures adopted_watch(struct adopted *scene, int64_t for_ms)
{
    const struct metrics *metrics = metrics_of(scene);
    const struct metrics before = *metrics;
    struct adopted_figures figures = {0};
    crowd_take_figures(scene->crowd);
    for (int64_t passed_ms = 0; passed_ms < for_ms; passed_ms += 100) {
        world_run(scene->world, 100);
        figures.highest_lag_ms = max_i64(figures.highest_lag_ms, metrics->persist_lag_ms);
    }
    figures.crowd = crowd_take_figures(scene->crowd);
    figures.copies = metrics->copies_written - before.copies_written;
    figures.interventions = metrics->reroutes + metrics->pauses - before.reroutes - before.pauses;
    return figures;
}

void adopted_warm_up(struct adopted *scene)
{
    int calm_s = 0;
    for (int second = 0; calm_s < 12; second++) {
        assert_true(second < 300);
        calm_s = adopted_watch(scene, SECOND_MS).crowd.fan_outs ? 0 : calm_s + 1;
    }
}

struct adopted_figures adopted_catch_up(struct adopted *scene)
{
    adopted_start_persister(scene, "");
    const struct metrics *metrics = metrics_of(scene);
    struct adopted_figures all = {0};
    for (int64_t passed_ms = SECOND_MS;
         passed_ms <= min_i64(all.caught_up_ms + 20 * SECOND_MS, HOUR_MS); passed_ms += SECOND_MS) {
        struct adopted_figures second = adopted_watch(scene, SECOND_MS);
        all.crowd.polls += second.crowd.polls;
        all.crowd.fan_outs += second.crowd.fan_outs;
        all.crowd.failures += second.crowd.failures;
        all.copies += second.copies;
        all.interventions += second.interventions;
        all.fanning_out_ms += 10 * second.crowd.fan_outs > second.crowd.polls ? SECOND_MS : 0;
        if (metrics->persist_backfill_ms > 0 || metrics->persist_lag_ms == 0 ||
            metrics->persist_lag_ms > 12 * SECOND_MS) {
            all.caught_up_ms = passed_ms;
        }
    }
    return all;
}
