#include "cli/resume.h"

#include "cli/cli.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    LARGEST_FILE_BYTES = 64 << 20
};

int resume_load(const char *path, char **token)
{
    *token = NULL;
    struct stat facts;
    if (lstat(path, &facts) != 0) {
        return errno == ENOENT ? EXIT_SUCCESS : cli_fail("%s: %s", path, strerror(errno));
    }
    /* Saving would replace a device or a link. */
    if (!S_ISREG(facts.st_mode) || facts.st_size > LARGEST_FILE_BYTES) {
        return cli_fail("%s: not a plain file that 'actstore poll --resume' wrote", path);
    }
    if (facts.st_size == 0) {
        return EXIT_SUCCESS;
    }
    FILE *file = fopen(path, "re");
    size_t capacity = 0;
    ssize_t length = file ? getdelim(token, &capacity, '\0', file) : -1;
    int status = length > 0 ? EXIT_SUCCESS : cli_fail("%s: %s", path, strerror(errno));
    if (length > 0 && (*token)[length - 1] == '\n') {
        (*token)[length - 1] = '\0';
    }
    if (file) {
        fclose(file);
    }
    return status;
}

/* Returns 0 or an errno. */
static int replace(const char *path, char *temporary, const char *token)
{
    int descriptor = mkstemp(temporary);
    if (descriptor < 0) {
        return errno;
    }
    bool replaced = dprintf(descriptor, "%s\n", token) > 0 && fsync(descriptor) == 0 &&
                    rename(temporary, path) == 0;
    int number = replaced ? 0 : errno;
    close(descriptor);
    if (!replaced) {
        unlink(temporary);
    }
    return number;
}

int resume_save(const char *path, const char *token)
{
    char *temporary = NULL;
    if (asprintf(&temporary, "%s.XXXXXX", path) < 0) {
        return cli_fail("out of memory");
    }
    int number = replace(path, temporary, token);
    free(temporary);
    return number ? cli_fail("cannot save the place in %s: %s", path, strerror(number))
                  : EXIT_SUCCESS;
}
