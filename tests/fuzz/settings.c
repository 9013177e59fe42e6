/* Any setting is either accepted or refused with a clean message. */
#include "fuzz_pairs.h"

static void set(void *config, const char *key, const char *value)
{
    actstore_error *error = NULL;
    actstore_status status = actstore_config_set(config, key, value, &error);
    if (status != ACTSTORE_OK) {
        check_refusal(status, error);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    actstore_config *config = NULL;
    require(actstore_config_new(&config, NULL) == ACTSTORE_OK);
    for_each_pair(data, size, set, config);
    actstore_config_free(config);
    return 0;
}
