#include "meter.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define WINDOWS_MAX 32
#define LATENCIES_MAX 500000
#define MILLISECOND_NS INT64_C(1000000)

static struct {
    int64_t window_ns, window_ends_ns, window_cpu_ns;
    int window, windows; /* window -1 is the warm-up */
    size_t operations;   /* in this window */
    size_t all_operations;
    double cpu_us[WINDOWS_MAX];
    float latencies_ms[LATENCIES_MAX];
    size_t latency_count;
    uint64_t next_fresh;
} meter;

void die(const char *why)
{
    fprintf(stderr, "%s: %s\n", program_invocation_short_name, why);
    _exit(EXIT_FAILURE);
}

static int64_t read_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000 * MILLISECOND_NS + now.tv_nsec;
}

int64_t meter_now_ns(void)
{
    return read_ns(CLOCK_MONOTONIC);
}

static enum work work_named(const char *name)
{
    static const char *const names[] = {"write", "get", "view", "ranges"};
    for (enum work work = WORK_WRITE; work <= WORK_RANGES; work++) {
        if (strcmp(name, names[work]) == 0) {
            return work;
        }
    }
    die("the work must be write, get, view or ranges");
}

struct orders meter_start(int argc, char **argv)
{
    require(argc == 8, "expected WORK IN_FLIGHT STORED WARM_UP_MS WINDOW_MS WINDOWS RECORD");
    struct orders orders = {work_named(argv[1]), strtoul(argv[2], NULL, 10),
                            (uint32_t)strtoul(argv[3], NULL, 10), argv[7]};
    meter.window = -1;
    meter.window_ends_ns = meter_now_ns() + strtol(argv[4], NULL, 10) * MILLISECOND_NS;
    meter.window_ns = strtol(argv[5], NULL, 10) * MILLISECOND_NS;
    meter.windows = (int)strtol(argv[6], NULL, 10);
    meter.next_fresh = (uint64_t)getpid() << 32;
    require(orders.in_flight >= 1 && orders.in_flight <= IN_FLIGHT_MAX &&
                orders.stored >= LIST_LIMIT && meter.windows >= 1 && meter.windows <= WINDOWS_MAX,
            "a number is out of range");
    return orders;
}

bool meter_is_warming_up(void)
{
    return meter.window < 0;
}

bool meter_count(int64_t began_ns)
{
    meter.all_operations++;
    if (meter.window == meter.windows) {
        return false;
    }
    int64_t now_ns = meter_now_ns();
    meter.operations++;
    if (meter.window >= 0 && meter.latency_count < LATENCIES_MAX) {
        meter.latencies_ms[meter.latency_count++] = (float)(now_ns - began_ns) / 1e6F;
    }
    if (now_ns >= meter.window_ends_ns) {
        int64_t cpu_ns = read_ns(CLOCK_PROCESS_CPUTIME_ID);
        if (meter.window >= 0) {
            meter.cpu_us[meter.window] =
                (double)(cpu_ns - meter.window_cpu_ns) / 1e3 / (double)meter.operations;
        }
        meter.window++;
        meter.operations = 0;
        meter.window_cpu_ns = cpu_ns;
        meter.window_ends_ns = now_ns + meter.window_ns;
    }
    return meter.window < meter.windows;
}

static int compare_floats(const void *a, const void *b)
{
    return (*(const float *)a > *(const float *)b) - (*(const float *)a < *(const float *)b);
}

void meter_report(void)
{
    size_t count = meter.latency_count;
    qsort(meter.latencies_ms, count, sizeof(float), compare_floats);
    printf("{\"operations\":%zu,\"p50_ms\":%g,\"p99_ms\":%g,\"cpu_us\":[", meter.all_operations,
           meter.latencies_ms[count / 2], meter.latencies_ms[count * 99 / 100]);
    for (int i = 0; i < meter.windows; i++) {
        printf("%s%g", i ? "," : "", meter.cpu_us[i]);
    }
    puts("]}");
}

static void write_hex(uint64_t value, size_t digits, char *out)
{
    for (; digits > 0; value >>= 4) {
        out[--digits] = "0123456789abcdef"[value & 15];
    }
}

/* As in records.mjs. */
void stored_id(uint32_t number, char *id)
{
    for (size_t i = 0; i < ID_LENGTH; i += 8) {
        write_hex((number + 1) * UINT32_C(2654435761), 8, id + i);
    }
}

void fresh_id(char *id)
{
    memset(id, 'f', ID_LENGTH / 2);
    write_hex(meter.next_fresh++, ID_LENGTH / 2, id + ID_LENGTH / 2);
}

char *find_id(char *record)
{
    static const char lead[] = "\"activationId\":\"";
    char *member = strstr(record, lead);
    require(member, "the record has no activationId");
    return member + strlen(lead);
}

bool mentions_record(const char *text, size_t length, uint32_t number)
{
    char id[ID_LENGTH];
    stored_id(number, id);
    return text && memmem(text, length, id, sizeof id);
}
