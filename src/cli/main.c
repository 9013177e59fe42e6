/* The actstore program. */
#include "cli/cli.h"
#include "cli/output.h"

#include <fcntl.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

/* Otherwise the next file opened would take a closed stream's place and receive its output. The
 * stand-in is opened for the other direction, so that using it still fails. */
static void occupy_closed_streams(void)
{
    for (int descriptor = STDIN_FILENO; descriptor <= STDERR_FILENO; descriptor++) {
        if (fcntl(descriptor, F_GETFD) < 0) {
            open("/dev/null", descriptor == STDIN_FILENO ? O_WRONLY : O_RDONLY);
        }
    }
}

int main(int argc, char **argv)
{
    occupy_closed_streams();
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    setvbuf(stderr, NULL, _IOLBF, 0);
    tzset();

    struct invocation invocation;
    int status = cli_parse(argc, argv, &invocation);
    if (status == EXIT_SUCCESS && invocation.command) {
        status = invocation.command->run(&invocation);
    }
    actstore_config_free(invocation.config);
    return output_finish(status);
}
