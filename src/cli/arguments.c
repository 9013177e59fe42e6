/* Reading the command line: `actstore [OPTION]... COMMAND [OPTION | OPERAND]...`. */
#include "cli/cli.h"

#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define LOG_FORMAT_VARIABLE "ACTSTORE_LOG_FORMAT"

/* Values for getopt_long, beyond every short option. */
enum {
    OPTION_HELP = 256,
    OPTION_VERSION,
    OPTION_SETTINGS,
    OPTION_LOG_FORMAT,
    OPTION_OF_COMMAND /* plus its index */
};

enum {
    COMMON_OPTIONS = 4
};

struct parser {
    struct invocation *invocation;
    int request; /* OPTION_HELP, OPTION_VERSION, OPTION_SETTINGS or 0 */
    char **assignments;
    int assignment_count;
};

enum {
    LONGEST_SHOWN = 24
};

/* Shows nothing after '=', and little of a long word: either may be a key. */
static int name_length(const char *argument)
{
    size_t length = strcspn(argument, "=");
    return length < LONGEST_SHOWN ? (int)length : LONGEST_SHOWN;
}

static int refuse_option(int found, const char *argument)
{
    if (found == ':') {
        return cli_usage("%s needs a value", argument);
    }
    if (optopt >= OPTION_HELP) {
        return cli_usage("%.*s takes no value", name_length(argument), argument);
    }
    return optopt ? cli_usage("unknown option -%c", optopt)
                  : cli_usage("unknown or ambiguous option %.*s", name_length(argument), argument);
}

/* Stops at the first operand until the command is known. Leaves optind at the operands. */
static int read_options(struct parser *parser, int argc, char **argv)
{
    const struct command *command = parser->invocation->command;
    struct option options[COMMON_OPTIONS + MAX_COMMAND_OPTIONS + 1] = {
        {"help", no_argument, NULL, OPTION_HELP},
        {"version", no_argument, NULL, OPTION_VERSION},
        {"settings", no_argument, NULL, OPTION_SETTINGS},
        {"log-format", required_argument, NULL, OPTION_LOG_FORMAT}};
    for (int i = 0; command && command->options[i].name; i++) {
        options[COMMON_OPTIONS + i] =
            (struct option){command->options[i].name,
                            command->options[i].argument ? required_argument : no_argument, NULL,
                            OPTION_OF_COMMAND + i};
    }
    optind = 0;
    for (int found;
         (found = getopt_long(argc, argv, command ? ":hX:" : "+:hX:", options, NULL)) >= 0;) {
        if (found == '?' || found == ':') {
            return refuse_option(found, argv[optind - 1]);
        }
        if (found == 'X') {
            parser->assignments[parser->assignment_count++] = optarg;
        } else if (found == OPTION_LOG_FORMAT) {
            if (cli_report_in(optarg, "--log-format") != EXIT_SUCCESS) {
                return EXIT_USAGE;
            }
        } else if (found >= OPTION_OF_COMMAND) {
            parser->invocation->values[found - OPTION_OF_COMMAND] = optarg ? optarg : "";
        } else {
            parser->request = found == 'h' ? OPTION_HELP : found;
        }
    }
    return EXIT_SUCCESS;
}

static int read_command(struct parser *parser, int argc, char **argv)
{
    struct invocation *invocation = parser->invocation;
    if (strcmp(argv[0], "help") == 0) {
        parser->request = OPTION_HELP;
        return argc > 1 ? read_command(parser, argc - 1, argv + 1) : EXIT_SUCCESS;
    }
    const struct command *const *command = commands;
    while (*command && strcmp((*command)->name, argv[0]) != 0) {
        command++;
    }
    if (!*command) {
        return cli_usage("unknown command '%.*s'", name_length(argv[0]), argv[0]);
    }
    invocation->command = *command;
    cli_report_as(*command);
    int status = read_options(parser, argc, argv);
    invocation->operands = argv + optind;
    invocation->operand_count = argc - optind;
    return status;
}

int cli_set(const struct invocation *invocation, const char *key, const char *value)
{
    actstore_error *error = NULL;
    actstore_config_set(invocation->config, key, value, &error);
    return cli_report_usage(error);
}

static int assign(struct invocation *invocation, const char *assignment)
{
    const char *equals = strchr(assignment, '=');
    if (!equals) {
        return cli_usage("-X takes KEY=VALUE; 'actstore --settings' lists the keys");
    }
    char *key = strndup(assignment, (size_t)(equals - assignment));
    if (!key) {
        return cli_fail("out of memory");
    }
    invocation->store_is_named |= strcmp(key, "connection") == 0;
    int status = cli_set(invocation, key, equals + 1);
    free(key);
    return status;
}

static int configure(const struct parser *parser)
{
    struct invocation *invocation = parser->invocation;
    actstore_error *error = NULL;
    if (actstore_config_new(&invocation->config, &error) == ACTSTORE_OK) {
        actstore_config_set_log(invocation->config, cli_log, NULL);
        if (!invocation->command->fails_fast ||
            actstore_config_set(invocation->config, "outage", "fail", &error) == ACTSTORE_OK) {
            actstore_config_load_env(invocation->config, &error);
        }
    }
    invocation->store_is_named = getenv("ACTSTORE_CONNECTION");
    int status = cli_report_usage(error);
    for (int i = 0; i < parser->assignment_count && status == EXIT_SUCCESS; i++) {
        status = assign(invocation, parser->assignments[i]);
    }
    const struct command *command = invocation->command;
    bool must_exist = command->needs_existing_store ||
                      (command->needs_named_store && !invocation->store_is_named);
    if (status == EXIT_SUCCESS && must_exist) {
        status = cli_set(invocation, "sqlite.must_exist", "true");
    }
    return status;
}

static int answer_request(const struct parser *parser)
{
    if (parser->request == OPTION_VERSION) {
        printf("actstore %s\n", actstore_version());
    } else if (parser->request == OPTION_SETTINGS) {
        cli_print_settings();
    } else {
        cli_print_help(parser->invocation->command);
    }
    parser->invocation->command = NULL;
    return EXIT_SUCCESS;
}

static int parse(struct parser *parser, int argc, char **argv)
{
    const char *log_format = getenv(LOG_FORMAT_VARIABLE);
    int status = log_format && *log_format ? cli_report_in(log_format, LOG_FORMAT_VARIABLE) : 0;
    status = status ? status : read_options(parser, argc, argv);
    if (status == EXIT_SUCCESS && optind < argc) {
        status = read_command(parser, argc - optind, argv + optind);
    }
    if (status != EXIT_SUCCESS) {
        return status;
    }
    if (parser->request) {
        return answer_request(parser);
    }
    const struct command *command = parser->invocation->command;
    if (!command) {
        return cli_usage("a command is needed");
    }
    int count = parser->invocation->operand_count;
    if (count < command->min_operands || count > command->max_operands) {
        return cli_usage("too %s arguments; usage: actstore %s %s",
                         count < command->min_operands ? "few" : "many", command->name,
                         command->synopsis);
    }
    return configure(parser);
}

int cli_parse(int argc, char **argv, struct invocation *out)
{
    *out = (struct invocation){0};
    struct parser parser = {.invocation = out, .assignments = calloc((size_t)argc, sizeof(char *))};
    int status = parser.assignments ? parse(&parser, argc, argv) : cli_fail("out of memory");
    free(parser.assignments);
    return status;
}

const char *cli_option(const struct invocation *invocation, const char *name)
{
    for (size_t i = 0; invocation->command->options[i].name; i++) {
        if (strcmp(invocation->command->options[i].name, name) == 0) {
            return invocation->values[i];
        }
    }
    return NULL;
}

int cli_number(const struct invocation *invocation, const char *name, int64_t most, int64_t *out)
{
    const char *text = cli_option(invocation, name);
    if (!text) {
        return EXIT_SUCCESS;
    }
    errno = 0;
    long long number = strtoll(text, NULL, 10);
    if (!text[0] || text[strspn(text, "0123456789")] || errno || number > most) {
        return cli_usage("--%s takes a whole number from 0 to %" PRId64, name, most);
    }
    *out = number;
    return EXIT_SUCCESS;
}
