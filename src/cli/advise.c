/* actstore advise: what each view.ttl would answer and store, and which to choose. */
#include "cli/advise_metrics.h"
#include "cli/cli.h"

#include <math.h>
#include <stdio.h>
#include <unistd.h>

/* The share of all lists that a shorter TTL may give up. */
#define TOLERANCE 0.02

enum {
    ENOUGH_LISTS = 1000,
    ENOUGH_UPTIME_S = 3600,
    /* Copies must outlast a restart of a persister, and what polls have shown a pause between
     * polls. */
    SHORTEST_TTL_S = 900,
    TEXT_SIZE = 48
};

struct advice {
    struct observations seen;
    double budget_bytes; /* INFINITY for none */
};

/* As the settings take it. With `rounded`, in the largest unit that fits twice. */
static const char *format_duration(double seconds, bool rounded, char text[TEXT_SIZE])
{
    static const struct {
        double seconds;
        char letter;
    } units[] = {{86400, 'd'}, {3600, 'h'}, {60, 'm'}, {1, 's'}};
    size_t unit = 0;
    while (units[unit].seconds > 1 && (rounded ? seconds < 2 * units[unit].seconds
                                               : fmod(seconds, units[unit].seconds) != 0)) {
        unit++;
    }
    snprintf(text, TEXT_SIZE, "%.0f%c", floor(seconds / units[unit].seconds), units[unit].letter);
    return text;
}

static const char *format_bytes(double bytes, char text[TEXT_SIZE])
{
    static const char *const units[] = {"kB", "MB", "GB", "TB"};
    size_t unit = 0;
    for (bytes /= 1000; bytes >= 1000 && unit + 1 < sizeof units / sizeof *units; unit++) {
        bytes /= 1000;
    }
    snprintf(text, TEXT_SIZE, "%.1f %s", bytes, units[unit]);
    return text;
}

static int read_amount(const struct invocation *invocation, const char *name, double *out)
{
    const char *text = cli_option(invocation, name);
    char *end = NULL;
    if (!text) {
        return EXIT_SUCCESS;
    }
    *out = strtod(text, &end);
    return !*end && *out > 0 && *out <= 1e12
               ? EXIT_SUCCESS
               : cli_usage("--%s takes a number above 0, not '%s'", name, text);
}

static int gather(const struct invocation *invocation, struct advice *advice)
{
    struct observations *seen = &advice->seen;
    double rate = 0;
    double size = 0;
    double budget_gb = INFINITY;
    if (read_amount(invocation, "rate", &rate) || read_amount(invocation, "size", &size) ||
        read_amount(invocation, "max-gb", &budget_gb)) {
        return EXIT_USAGE;
    }
    if (invocation->operand_count == 0 && isatty(STDIN_FILENO)) {
        return cli_usage("give files of metrics, or pipe them in");
    }
    int status = invocation->operand_count ? EXIT_SUCCESS : observations_read(seen, "-");
    for (int i = 0; status == EXIT_SUCCESS && i < invocation->operand_count; i++) {
        status = observations_read(seen, invocation->operands[i]);
    }
    if (status != EXIT_SUCCESS) {
        return status;
    }
    size = size > 0 || seen->records_per_s == 0 ? size : seen->bytes_per_s / seen->records_per_s;
    seen->records_per_s = rate > 0 ? rate : seen->records_per_s;
    seen->bytes_per_s = seen->records_per_s * size;
    advice->budget_bytes = budget_gb * 1e9;
    if (seen->bytes_per_s == 0 && (rate > 0 || size > 0 || isfinite(budget_gb))) {
        return cli_usage("these metrics show no writes, so storage needs both --rate and --size");
    }
    return EXIT_SUCCESS;
}

static bool is_eligible(const struct advice *advice, const struct candidate *candidate)
{
    return candidate->ttl_s >= SHORTEST_TTL_S &&
           candidate->ttl_s * advice->seen.bytes_per_s <= advice->budget_bytes;
}

/* The shortest eligible TTL that is nearly as good as the longest, or NULL. */
static const struct candidate *choose(const struct advice *advice)
{
    const struct observations *seen = &advice->seen;
    const struct candidate *best = NULL;
    const struct candidate *chosen = NULL;
    for (size_t i = seen->candidate_count; i-- > 0;) {
        const struct candidate *candidate = &seen->candidates[i];
        if (is_eligible(advice, candidate)) {
            best = best ? best : candidate;
            chosen = best->lists - candidate->lists <= TOLERANCE * seen->lists ? candidate : chosen;
        }
    }
    return chosen;
}

static void print_summary(const struct observations *seen)
{
    char text[TEXT_SIZE];
    printf("Lists:   %.0f, from %zu process%s running for up to %s\n", seen->lists, seen->processes,
           seen->processes == 1 ? "" : "es", format_duration(seen->longest_uptime_s, true, text));
    if (seen->bytes_per_s > 0) {
        printf("Writes:  %.2f records a second, of %s each\n", seen->records_per_s,
               format_bytes(seen->bytes_per_s / seen->records_per_s, text));
    } else {
        puts("Writes:  none seen; add a writer's or persister's metrics, or --rate and --size");
    }
}

static void print_table(const struct observations *seen, const struct candidate *chosen)
{
    printf("\n%8s  %10s  %10s\n", "view.ttl", "view alone", "storage");
    for (size_t i = 0; i < seen->candidate_count; i++) {
        const struct candidate *candidate = &seen->candidates[i];
        char ttl[TEXT_SIZE];
        char share[TEXT_SIZE] = "-";
        char storage[TEXT_SIZE] = "-";
        if (seen->lists > 0) {
            snprintf(share, sizeof share, "%.1f%%", 100 * candidate->lists / seen->lists);
        }
        if (seen->bytes_per_s > 0) {
            format_bytes(seen->bytes_per_s * candidate->ttl_s, storage);
        }
        printf("%8s  %10s  %10s%s%s\n", format_duration(candidate->ttl_s, false, ttl), share,
               storage, candidate->ttl_s == seen->view_ttl_s ? "  now" : "",
               candidate == chosen ? "  recommended" : "");
    }
    putchar('\n');
}

static void print_recommendation(const struct advice *advice, const struct candidate *chosen)
{
    char ttl[TEXT_SIZE];
    char shortest[TEXT_SIZE];
    format_duration(SHORTEST_TTL_S, false, shortest);
    if (!chosen) {
        printf("No TTL of %s or more fits --max-gb.\n", shortest);
        return;
    }
    printf(
        "Recommended: %s, the shortest TTL of %s or more that answers within %.0f points of the\n"
        "longest%s.\n",
        format_duration(chosen->ttl_s, false, ttl), shortest, 100 * TOLERANCE,
        isfinite(advice->budget_bytes) ? " that fits --max-gb" : "");
    if (chosen->ttl_s == advice->seen.view_ttl_s) {
        puts("The store has that already.");
    } else {
        printf("\n    actstore init -X view.ttl=%s\n", ttl);
    }
}

static int run_advise(const struct invocation *invocation)
{
    struct advice advice = {0};
    const struct observations *seen = &advice.seen;
    int status = gather(invocation, &advice);
    if (status != EXIT_SUCCESS) {
        return status;
    }
    bool enough = seen->lists >= ENOUGH_LISTS && seen->longest_uptime_s >= ENOUGH_UPTIME_S;
    const struct candidate *chosen = enough ? choose(&advice) : NULL;
    print_summary(seen);
    print_table(seen, chosen);
    if (seen->unaided_answers > TOLERANCE * seen->answers) {
        printf("%.0f%% of answers could not use the view at any TTL, which the table leaves out.\n"
               "answers_total gives the reasons.\n\n",
               100 * seen->unaided_answers / seen->answers);
    }
    if (enough) {
        print_recommendation(&advice, chosen);
    } else {
        printf("Too little data to recommend a TTL: that takes %d lists and an hour of running.\n",
               ENOUGH_LISTS);
    }
    return EXIT_SUCCESS;
}

const struct command advise_command = {
    .name = "advise",
    .synopsis = "[FILE]... [--rate N] [--size BYTES] [--max-gb N]",
    .summary = "Recommend a view.ttl from metrics",
    .details = "Reads metrics as Prometheus text or JSON, from standard input without FILE, and\n"
               "adds them up. Give each process once. It opens no store.\n"
               "  curl -s http://127.0.0.1:9464/metrics | actstore advise",
    .max_operands = INT32_MAX,
    .options = {{"rate", "N", "records written a second, in place of the rate observed"},
                {"size", "BYTES", "the mean size of a record, in place of the size observed"},
                {"max-gb", "N", "recommend no TTL whose view would be larger"}},
    .run = run_advise,
};
