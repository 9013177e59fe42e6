/* The archive: gzipped JSON Lines in a folder for each hour of `start`. */
#pragma once

#include "persist/persister.h"

/* Makes the folder, and names it by its real path. */
actstore_error *archive_open(struct persister *persister);
