#include "support/children.h"

#include "cosmos-sim/sim.h"
#include "support/check.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

pid_t child_fork(void)
{
    /* Otherwise a child that fails would go on with the parent's other tests. */
    setenv("CMOCKA_TEST_ABORT", "1", 1);
    fflush(NULL);
    pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        alarm(60);
        return 0;
    }
    unsetenv("CMOCKA_TEST_ABORT");
    assert_true(child > 0);
    return child;
}

void child_await(pid_t child)
{
    int status = -1;
    assert_int_equal(TEMP_FAILURE_RETRY(waitpid(child, &status, 0)), child);
    assert_int_equal(status, 0);
}

pid_t child_simulator(char connection[CONNECTION_SIZE])
{
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    pid_t child = child_fork();
    if (child == 0) {
        alarm(0);
        sim_server *server = sim_server_start(sim_new(1), NULL);
        dprintf(ends[1], "AccountEndpoint=%s;AccountKey=" SIM_TEST_KEY,
                sim_server_endpoint(server, 0));
        for (;;) {
            pause();
        }
    }
    close(ends[1]);
    ssize_t length = read(ends[0], connection, CONNECTION_SIZE - 1);
    assert_true(length > 0);
    connection[length] = '\0';
    close(ends[0]);
    return child;
}

void child_kill(pid_t child)
{
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
}
