/* Prints what actstore_config_containers describes, as input for Azure's management tools. */
#pragma once

#include "base/span.h"

void template_print_az(struct span plan);
void template_print_terraform(struct span plan);
