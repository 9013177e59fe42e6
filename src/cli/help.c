/* --help and --settings. */
#include "cli/cli.h"

#include <stdio.h>

enum {
    OPTION_WIDTH = 22
};

static void print_option(const char *dashes, const struct command_option *option)
{
    int width = printf("  %s%s %s", dashes, option->name, option->argument ? option->argument : "");
    printf("%*s %s\n", width < OPTION_WIDTH ? OPTION_WIDTH - width : 0, "", option->help);
}

static void print_common_options(void)
{
    print_option("-", &(struct command_option){"X", "KEY=VALUE",
                                               "change a setting; overrides the environment"});
    print_option(
        "--", &(struct command_option){"log-format", "FORMAT", "write messages as text or json"});
    print_option("--", &(struct command_option){"settings", NULL, "list the settings"});
    print_option("-h, --", &(struct command_option){"help", NULL, "show this help"});
}

static void print_program_help(void)
{
    puts("Usage: actstore COMMAND [ARGUMENT]...\n"
         "Store and list Apache OpenWhisk activation records, in Azure Cosmos DB or SQLite.\n\n"
         "Commands:");
    for (const struct command *const *command = commands; *command; command++) {
        printf("  %-9s%s\n", (*command)->name, (*command)->summary);
    }
    puts("\nOptions:");
    print_common_options();
    print_option("--", &(struct command_option){"version", NULL, "show the version"});
    puts("\nThe environment variable ACTSTORE_CONNECTION names the store: a SQLite file\n"
         "(actstore.db by default) or a Cosmos DB connection string.\n"
         "'actstore COMMAND --help' describes a command.\n"
         "Exit status: 0, 1 for a failure, 2 for wrong usage, 3 for an unfinished search.");
}

void cli_print_help(const struct command *command)
{
    if (!command) {
        print_program_help();
        return;
    }
    printf("Usage: actstore %s %s\n%s.\n\n", command->name, command->synopsis, command->summary);
    if (command->details) {
        printf("%s\n\n", command->details);
    }
    puts("Options:");
    for (const struct command_option *option = command->options; option->name; option++) {
        print_option("--", option);
    }
    print_common_options();
}

void cli_print_settings(void)
{
    puts("Set these with -X KEY=VALUE or in the environment, where view.ttl is ACTSTORE_VIEW_TTL.\n"
         "Keep a Cosmos DB key in ACTSTORE_CONNECTION: other users can see a command line.\n");
    const char *key = NULL;
    const char *initial = NULL;
    const char *meaning = NULL;
    for (size_t i = 0; actstore_config_describe(i, &key, &initial, &meaning); i++) {
        printf("%s%s%s\n    %s\n", key, initial[0] ? " = " : "", initial, meaning);
    }
}
