#include "cli/templates.h"

#include "cli/values.h"

#include <inttypes.h>
#include <stdio.h>

/* Cosmos DB Built-in Data Contributor, which has this id in every account. */
#define DATA_CONTRIBUTOR "00000000-0000-0000-0000-000000000002"

/* Of a database or a container. */
#define LONGEST_NAME 255

struct container {
    struct span name; /* these are JSON */
    struct span key_path;
    struct span policy;
    int64_t key_version;
    int64_t ttl_s;
    int64_t throughput;
};

static bool next_container(struct json_cursor *cursor, struct container *out)
{
    if (!json_next_element(cursor)) {
        return false;
    }
    struct span container = json_take(cursor);
    struct span definition = json_member(container, "definition");
    struct span key = json_member(definition, "partitionKey");
    struct json_cursor paths = value_elements(key, "paths");
    json_next_element(&paths);
    *out = (struct container){.name = json_member(definition, "id"),
                              .key_path = json_take(&paths),
                              .policy = json_member(definition, "indexingPolicy"),
                              .key_version = value_integer(json_member(key, "version"), 1),
                              .ttl_s = value_integer(json_member(definition, "defaultTtl"), -1),
                              .throughput = value_count(container, "throughput")};
    return true;
}

/* ---- az ---- */

/* A JSON string as one word of the shell. */
static void print_word(const char *lead, struct span string)
{
    char text[LONGEST_NAME + 1];
    struct span word = json_decode(json_inside(string), text, sizeof text);
    printf("%s'", lead);
    for (size_t i = 0; i < word.length; i++) {
        if (word.data[i] == '\'') {
            fputs("'\\''", stdout);
        } else {
            putchar(word.data[i]);
        }
    }
    putchar('\'');
}

/* `create` would replace the definition of a container that exists, and with it the TTL. So it runs
 * only after a plain "false", and not after an error. */
static void print_az_container(const struct container *container, bool autoscale)
{
    print_word("\ncontainer=", container->name);
    print_word(
        "\nexists=$(cosmos container exists --database-name=\"$database\" "
        "--name=\"$container\")\n"
        "if [ \"$exists\" = false ]; then\n"
        "    cosmos container create --database-name=\"$database\" --name=\"$container\" \\\n"
        "        --partition-key-path=",
        container->key_path);
    printf(" --partition-key-version=%" PRId64 " --ttl=%" PRId64, container->key_version,
           container->ttl_s);
    if (container->throughput > 0) {
        printf(" --%sthroughput=%" PRId64, autoscale ? "max-" : "", container->throughput);
    }
    printf(" \\\n        --idx='%.*s'\nfi\n", (int)container->policy.length,
           container->policy.data);
}

void template_print_az(struct span plan)
{
    print_word(
        "#!/bin/sh\n"
        "# Creates what actstore needs in a Cosmos DB account, and leaves alone what exists.\n"
        "# Set RESOURCE_GROUP and ACCOUNT. To let an identity use the database, set\n"
        "# PRINCIPAL_ID to its object id. Afterwards, run `actstore init` as that identity.\n"
        "set -eu\n\n"
        "cosmos() {\n"
        "    az cosmosdb sql \"$@\" --resource-group=\"$RESOURCE_GROUP\" "
        "--account-name=\"$ACCOUNT\" --output=json\n"
        "}\n\n"
        "database=",
        json_member(plan, "database"));
    puts("\nexists=$(cosmos database exists --name=\"$database\")\n"
         "if [ \"$exists\" = false ]; then\n"
         "    cosmos database create --name=\"$database\"\n"
         "fi");
    struct container container;
    for (struct json_cursor cursor = value_elements(plan, "containers");
         next_container(&cursor, &container);) {
        print_az_container(&container, value_is_true(plan, "autoscale"));
    }
    puts("\n# The role is Cosmos DB Built-in Data Contributor.\n"
         "if [ -n \"${PRINCIPAL_ID-}\" ]; then\n"
         "    cosmos role assignment create --principal-id=\"$PRINCIPAL_ID\" "
         "--scope=\"/dbs/$database\" \\\n"
         "        --role-definition-id=" DATA_CONTRIBUTOR "\n"
         "fi");
}

/* ---- Terraform ---- */

/* A JSON string is one of HCL too, but for "${". No name holds the "%" of the other template. */
static void print_string(const char *lead, struct span string, const char *end)
{
    fputs(lead, stdout);
    for (size_t i = 0; i < string.length; i++) {
        if (string.data[i] == '$' && string.data[i + 1] == '{') {
            putchar('$');
        }
        putchar(string.data[i]);
    }
    fputs(end, stdout);
}

static void print_paths(struct span policy, const char *list, const char *block)
{
    for (struct json_cursor cursor = value_elements(policy, list); json_next_element(&cursor);) {
        printf("    %s {\n", block);
        print_string("      path = ", json_member(json_take(&cursor), "path"), "\n    }\n");
    }
}

static void print_composites(struct span policy)
{
    for (struct json_cursor all = value_elements(policy, "compositeIndexes");
         json_next_element(&all);) {
        struct json_cursor parts = json_cursor_of(json_take(&all));
        puts("    composite_index {");
        for (json_enter(&parts, '['); json_next_element(&parts);) {
            struct span part = json_take(&parts);
            bool descends = span_is(json_inside(json_member(part, "order")), "descending");
            print_string("      index {\n        path  = ", json_member(part, "path"), "\n");
            printf("        order = \"%s\"\n      }\n", descends ? "Descending" : "Ascending");
        }
        puts("    }");
    }
}

static void print_terraform_container(const struct container *container, bool is_primary,
                                      bool autoscale)
{
    printf("\n%sresource \"azurerm_cosmosdb_sql_container\" \"actstore_%s\" {\n",
           is_primary ? "# Leave this out if OpenWhisk has created it.\n" : "",
           is_primary ? "primary" : "view");
    print_string("  name                  = ", container->name,
                 "\n  resource_group_name   = var.resource_group\n"
                 "  account_name          = var.account\n"
                 "  database_name         = local.actstore_database\n");
    print_string("  partition_key_paths   = [", container->key_path, "]\n");
    printf("  partition_key_version = %" PRId64 "\n  default_ttl           = %" PRId64 "\n",
           container->key_version, container->ttl_s);
    if (container->throughput > 0 && autoscale) {
        printf("\n  autoscale_settings {\n    max_throughput = %" PRId64 "\n  }\n",
               container->throughput);
    } else if (container->throughput > 0) {
        printf("  throughput            = %" PRId64 "\n", container->throughput);
    }
    print_string("\n  indexing_policy {\n    indexing_mode = ",
                 json_member(container->policy, "indexingMode"), "\n");
    print_paths(container->policy, "includedPaths", "included_path");
    print_paths(container->policy, "excludedPaths", "excluded_path");
    print_composites(container->policy);
    printf("  }\n%s}\n", is_primary ? "\n  lifecycle {\n    prevent_destroy = true\n  }\n" : "");
}

void template_print_terraform(struct span plan)
{
    print_string(
        "# What actstore needs in a Cosmos DB account, for version 4 of the azurerm "
        "provider.\n# Afterwards, run `actstore init` as the identity.\n\n"
        "variable \"resource_group\" {\n  type = string\n}\n\n"
        "variable \"account\" {\n  type = string\n}\n\n"
        "variable \"principal_id\" {\n"
        "  description = \"The object id of the identity that actstore runs as\"\n"
        "  type        = string\n}\n\n"
        "data \"azurerm_cosmosdb_account\" \"actstore\" {\n"
        "  name                = var.account\n"
        "  resource_group_name = var.resource_group\n}\n\n"
        "# If OpenWhisk has created it, leave this out, and give its name in the locals.\n"
        "resource \"azurerm_cosmosdb_sql_database\" \"actstore\" {\n"
        "  name                = ",
        json_member(plan, "database"),
        "\n  resource_group_name = var.resource_group\n"
        "  account_name        = var.account\n\n"
        "  lifecycle {\n    prevent_destroy = true\n  }\n}\n\n"
        "locals {\n  actstore_database = azurerm_cosmosdb_sql_database.actstore.name\n}\n");
    struct container container;
    bool is_primary = true;
    for (struct json_cursor cursor = value_elements(plan, "containers");
         next_container(&cursor, &container); is_primary = false) {
        print_terraform_container(&container, is_primary, value_is_true(plan, "autoscale"));
    }
    puts("\n# The role is Cosmos DB Built-in Data Contributor.\n"
         "resource \"azurerm_cosmosdb_sql_role_assignment\" \"actstore\" {\n"
         "  resource_group_name = var.resource_group\n"
         "  account_name        = var.account\n"
         "  principal_id        = var.principal_id\n"
         "  role_definition_id  = \"${data.azurerm_cosmosdb_account.actstore.id}/"
         "sqlRoleDefinitions/" DATA_CONTRIBUTOR "\"\n"
         "  scope               = \"${data.azurerm_cosmosdb_account.actstore.id}/dbs/"
         "${local.actstore_database}\"\n}");
}
