/* Which kind of storage a location names. */
#include "persist/sinks/archive/storage.h"

/* A URL of any other kind is refused there too, and never becomes a folder on this machine. */
actstore_error *storage_new(const char *location, struct storage_options options,
                            struct storage **out)
{
    return (strstr(location, "://") ? blob_storage_new : folder_storage_new)(location, options,
                                                                             out);
}
