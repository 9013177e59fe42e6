/* cosmos-sim: the simulator as a loopback server. */
#include "gateway.h"

#include <getopt.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    EXIT_USAGE = 2,
    MAX_RANGES = 10000,
    MAX_DELAY_MS = 3600000,
};

static const char usage[] =
    "Usage: cosmos-sim [OPTION]...\n"
    "Serves a simulated Cosmos DB account on 127.0.0.1, and prints its endpoint.\n"
    "\n"
    "  --port N          8081 by default; 0 picks a free one\n"
    "  --second-port N   serve a second region, and print its endpoint next\n"
    "  --ranges N        ranges in each new container\n"
    "  --seed N          for faults, delays and the choice of replica\n"
    "  --latency MS      every reply takes this long\n"
    "  --jitter MS       and up to this much more\n"
    "  --slow-rate P     this share of the replies, from 0 to 1, is slow\n"
    "  --slow MS         and takes this much more again\n"
    "  --cert FILE       serve HTTPS with this PEM certificate\n"
    "  --key FILE        and this PEM private key\n"
    "\n"
    "The master key is $COSMOS_SIM_KEY, or else " SIM_TEST_KEY "\n";

typedef struct {
    sim_server_options server;
    sim_latency latency;
    int ranges, seed;
} settings;

static int number_argument(const char *option, long most)
{
    long number;
    if (!sim_parse_integer(optarg, &number) || number < 0 || number > most) {
        fprintf(stderr, "cosmos-sim: %s needs a number from 0 to %ld\n", option, most);
        exit(EXIT_USAGE);
    }
    return (int)number;
}

static double rate_argument(const char *option)
{
    char *end = NULL;
    double rate = strtod(optarg, &end);
    if (end == optarg || *end || !(rate >= 0 && rate <= 1)) {
        fprintf(stderr, "cosmos-sim: %s needs a number from 0 to 1\n", option);
        exit(EXIT_USAGE);
    }
    return rate;
}

static settings parse_arguments(int argc, char **argv)
{
    static const struct option options[] = {{"port", required_argument, NULL, 'p'},
                                            {"second-port", required_argument, NULL, '2'},
                                            {"ranges", required_argument, NULL, 'r'},
                                            {"seed", required_argument, NULL, 's'},
                                            {"cert", required_argument, NULL, 'c'},
                                            {"key", required_argument, NULL, 'k'},
                                            {"latency", required_argument, NULL, 'l'},
                                            {"jitter", required_argument, NULL, 'j'},
                                            {"slow-rate", required_argument, NULL, 'P'},
                                            {"slow", required_argument, NULL, 'S'},
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};
    settings given = {.server.port = 8081};
    for (;;) {
        int option = getopt_long(argc, argv, "", options, NULL);
        if (option == -1 && optind == argc) {
            return given;
        }
        switch (option) {
        case 'p':
            given.server.port = number_argument("--port", UINT16_MAX);
            break;
        case '2':
            given.server.second_region = true;
            given.server.second_port = number_argument("--second-port", UINT16_MAX);
            break;
        case 'r':
            given.ranges = number_argument("--ranges", MAX_RANGES);
            break;
        case 's':
            given.seed = number_argument("--seed", INT32_MAX);
            break;
        case 'l':
            given.latency.latency_ms = number_argument("--latency", MAX_DELAY_MS);
            break;
        case 'j':
            given.latency.jitter_ms = number_argument("--jitter", MAX_DELAY_MS);
            break;
        case 'P':
            given.latency.slow_rate = rate_argument("--slow-rate");
            break;
        case 'S':
            given.latency.slow_ms = number_argument("--slow", MAX_DELAY_MS);
            break;
        case 'c':
            given.server.cert_file = optarg;
            break;
        case 'k':
            given.server.key_file = optarg;
            break;
        case 'h':
            fputs(usage, stdout);
            exit(EXIT_SUCCESS);
        default:
            fputs(usage, stderr);
            exit(EXIT_USAGE);
        }
    }
}

static int serve(sim *s, const sim_server_options *options)
{
    /* Blocked before the server's thread starts, so that only sigwait receives them. */
    sigset_t stop;
    sigemptyset(&stop);
    sigaddset(&stop, SIGINT);
    sigaddset(&stop, SIGTERM);
    sigprocmask(SIG_BLOCK, &stop, NULL);
    sim_server *server = sim_server_start(s, options);
    if (!server) {
        fputs("cosmos-sim: the port is taken, or --cert and --key are not a PEM pair\n", stderr);
        return EXIT_FAILURE;
    }
    for (int region = 0; region <= options->second_region; region++) {
        puts(sim_server_endpoint(server, region));
    }
    fflush(stdout);
    int received;
    sigwait(&stop, &received);
    sim_server_stop(server);
    return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    settings given = parse_arguments(argc, argv);
    const char *key = getenv("COSMOS_SIM_KEY");
    sim *s = sim_new((uint64_t)given.seed);
    sim_account_of(s)->ranges = given.ranges;
    sim_account_of(s)->latency = given.latency;
    int status = EXIT_USAGE;
    if (key && !sim_set_key(s, SIM_PRIMARY_KEY, key)) {
        fputs("cosmos-sim: COSMOS_SIM_KEY is not base64\n", stderr);
    } else {
        status = serve(s, &given.server);
    }
    sim_free(s);
    return status;
}
