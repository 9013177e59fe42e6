/* Holds the estimates of `actstore doctor` to the figures that this benchmark gave, as the
 * documentation prints them. */
#include "cli/doctor/estimate.h"
#include "cosmos-sim/charges.h"
#include "support/check.h"

#include "base/util.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    MOST_CELLS = 12
};

struct table_row {
    char line[512];
    const char *cells[MOST_CELLS];
    size_t count;
};

/* The next row of any table. Its numbers lose their commas, and a minus sign becomes ASCII. */
static bool read_row(FILE *page, struct table_row *row)
{
    char text[sizeof row->line];
    do {
        if (!fgets(text, sizeof text, page)) {
            return false;
        }
    } while (text[0] != '|');
    char *out = row->line;
    row->count = 0;
    for (const char *in = text; *in && row->count < MOST_CELLS; in++) {
        if (*in == '|') {
            *out++ = '\0';
            row->cells[row->count++] = out;
        } else if (strncmp(in, "−", strlen("−")) == 0) {
            *out++ = '-';
            in += strlen("−") - 1;
        } else if (!strchr(",*\\", *in)) {
            *out++ = *in;
        }
    }
    *out = '\0';
    row->count--;
    return true;
}

static double figure(const struct table_row *row, size_t cell)
{
    return strtod(row->cells[cell], NULL);
}

/* The trace, whole or without its busiest owner, at the simulator's charges. */
static struct workload trace(bool whole, double record_kb, double pollers)
{
    double stored_gb = price_stored_gb(whole ? 105.48 : 38.97, record_kb, 7 * DAY_MS);
    double write_ru = SIM_RU_WRITE + 5 * SIM_RU_WRITE_PER_INDEX_ENTRY +
                      (record_kb - 1) * SIM_RU_WRITE_PER_EXTRA_KB;
    return (struct workload){.records_per_s = whole ? 116 : 46,
                             .busiest_records_per_s = whole ? 116 : 46,
                             .record_kb = record_kb,
                             .stored_gb = stored_gb,
                             .ranges = price_ranges(stored_gb),
                             .regions = 1,
                             .pollers = pollers,
                             .query_ru = SIM_RU_QUERY_PAGE,
                             .feed_page_ru = SIM_RU_FEED_PAGE,
                             .feed_kb_ru = SIM_RU_FEED_PER_KB,
                             .write_ru = write_ru,
                             .copy_ru = write_ru};
}

static const struct deployment_plan plans[] = {
    {" OpenWhisk alone ", SETUP_OPENWHISK, 0, false},
    {" Local view 1 reader ", SETUP_LOCAL_VIEW, 1, false},
    {" Persister ", SETUP_PERSISTER, 0, false},
    {" Direct writes ", SETUP_DIRECT_WRITES, 0, false},
    {" Local view 2 readers ", SETUP_LOCAL_VIEW, 2, false},
    {" Local view 8 readers ", SETUP_LOCAL_VIEW, 8, false}};

/* Throughput comes in steps of 100 RU/s, or $5.84, and a figure may fall on either side of one. */
#define STEP_DOLLARS 6.4

static void expect_near(double estimated, double printed, double share, double step,
                        const struct workload *load, const char *name)
{
    if (fabs(estimated - printed) > fmax(printed * share, step)) {
        fail_msg("%s, %.0f KB, %.0f pollers: %.0f for %.0f", name, load->record_kb, load->pollers,
                 estimated, printed);
    }
}

/* The shares are those that docs/reference/doctor.md states. */
static void compare(const struct workload *load, struct deployment_plan plan, double consumed,
                    double dollars)
{
    struct estimate estimate = estimate_of(load, plan);
    bool copies = plan.setup == SETUP_PERSISTER || plan.setup == SETUP_DIRECT_WRITES;
    expect_near(estimate.consumed_ru_per_s, consumed, copies ? 0.10 : 0.02, 0, load, plan.name);
    bool is_whole = load->records_per_s > 100;
    expect_near(estimate.dollars, dollars, is_whole ? 0.05 : 0.10, STEP_DOLLARS, load, plan.name);
}

static void estimates_agree_with_the_tables_of_costs(void **state)
{
    (void)state;
    FILE *page = fopen(TESTS_DIR "/../docs/reference/cost.md", "r");
    assert_non_null(page);
    int blocks = 0, compared = 0;
    double record_kb = 0;
    for (struct table_row row; read_row(page, &row);) {
        if (row.count == 9 && strstr(row.cells[0], " KB ")) {
            record_kb = figure(&row, 0);
            blocks++;
        }
        for (size_t i = 0; row.count == 9 && i < COUNT_OF(plans); i++) {
            if (strcmp(row.cells[1], plans[i].name) == 0) {
                struct workload load = trace(blocks <= 3, record_kb, 20);
                compare(&load, plans[i], figure(&row, 3), figure(&row, 6));
                expect_near(estimate_of(&load, plans[i]).serverless_dollars, figure(&row, 8), 0.10,
                            0, &load, plans[i].name);
                compared++;
            }
        }
        for (size_t i = 0; row.count == 7 && strstr(row.cells[0], " KB ") && i < 4; i++) {
            struct workload load = trace(true, figure(&row, 0), figure(&row, 1));
            compare(&load, plans[i], figure(&row, 2 + i),
                    strtod(strchr(row.cells[2 + i], '$') + 1, NULL));
            compared++;
        }
    }
    fclose(page);
    assert_int_equal(compared, 6 * 6 + 6 * 4);
}

static void estimates_agree_with_what_the_guide_says_a_local_view_saves(void **state)
{
    (void)state;
    static const double pollers[] = {0, 20, 100};
    FILE *page = fopen(TESTS_DIR "/../docs/guide/which-deployment.md", "r");
    assert_non_null(page);
    int compared = 0;
    for (struct table_row row; read_row(page, &row);) {
        for (size_t i = 0; row.count == 4 && strstr(row.cells[0], " KB in ") && i < 3; i++) {
            struct workload load = trace(true, figure(&row, 0), pollers[i]);
            double ratio =
                estimate_of(&load, plans[1]).dollars / estimate_of(&load, plans[0]).dollars;
            expect_near(100 * ratio, 100 + figure(&row, 1 + i), 0, 3, &load, "percent");
            compared++;
        }
    }
    fclose(page);
    assert_int_equal(compared, 9);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(estimates_agree_with_the_tables_of_costs),
        cmocka_unit_test(estimates_agree_with_what_the_guide_says_a_local_view_saves)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
