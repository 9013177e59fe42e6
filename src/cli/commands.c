#include "cli/cli.h"

const struct command *const commands[] = {
    &doctor_command, &init_command,    &put_command,    &get_command,    &logs_command,
    &result_command, &tree_command,    &delete_command, &list_command,   &count_command,
    &stats_command,  &poll_command,    &export_command, &status_command, &check_command,
    &purge_command,  &persist_command, &serve_command,  &advise_command, NULL,
};
