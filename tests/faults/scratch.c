#include "faults/scratch.h"

#include "support/embedded.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* In memory, a sync costs nothing. */
#define IN_MEMORY "/dev/shm"

static void *folder;

void scratch_enter(void)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/actstore-faults-XXXXXX",
             access(IN_MEMORY, W_OK) == 0 ? IN_MEMORY : "/tmp");
    assert_non_null(mkdtemp(path));
    assert_int_equal(chdir(path), 0);
    folder = strdup(path);
}

void scratch_leave(void)
{
    assert_int_equal(leave_scratch_folder(&folder), 0);
}

/* An archive hashes its real path into the id of a document. The folder's random name would thus
 * decide which range is asked, and with that the rest of the run. So the linker sends the library's
 * calls of realpath here, by either of its names, and the path stays as it is. */

// NOLINTBEGIN(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp)
char *__wrap_realpath(const char *path, char *resolved)
{
    snprintf(resolved, PATH_MAX, "%s", path);
    return resolved;
}

char *__wrap___realpath_chk(const char *path, char *resolved, size_t size)
{
    snprintf(resolved, size, "%s", path);
    return resolved;
}
// NOLINTEND(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp)
