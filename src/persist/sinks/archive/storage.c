/* Which kind of storage a location names. */
#include "persist/sinks/archive/storage.h"

actstore_error *storage_new(const char *location, struct storage_options options,
                            struct storage **out)
{
    return folder_storage_new(location, options, out);
}
