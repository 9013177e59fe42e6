#include "cli.h"

const struct command *const commands[] = {
    &init_command,
    NULL,
};
