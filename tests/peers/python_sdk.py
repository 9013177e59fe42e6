"""Microsoft's Python SDK, taking the orders that test_sdks.py describes."""

import json
import os
import sys

from azure.cosmos import CosmosClient, PartitionKey
from azure.cosmos.exceptions import CosmosHttpResponseError


def query(container, order):
    scope = ({"partition_key": order["key"]} if "key" in order
             else {"enable_cross_partition_query": True})
    parameters = [{"name": name, "value": value} for name, value in order["parameters"].items()]
    return list(container.query_items(order["sql"], parameters=parameters,
                                      max_item_count=order["page"], **scope))


def carry_out(database, order):
    container = database.get_container_client(order["container"])
    document = order.get("document")
    match order["verb"]:
        case "define":
            database.create_container(
                document["id"], PartitionKey(document["partitionKey"]["paths"][0]),
                default_ttl=document["defaultTtl"])
        case "create":
            container.create_item(document)
        case "upsert":
            container.upsert_item(document)
        case "delete":
            container.delete_item(order["id"], order["key"])
        case "read":
            return container.read_item(order["id"], order["key"])
        case "query":
            return query(container, order)
        case "changes":
            return list(container.query_items_change_feed(start_time="Beginning",
                                                          max_item_count=order["page"]))
        case verb:
            raise ValueError(f"{verb} is no order")


def main():
    client = CosmosClient(os.environ["COSMOS_ENDPOINT"], os.environ["COSMOS_KEY"])
    database = client.get_database_client("whisks")
    for line in sys.stdin:
        try:
            answer = {"value": carry_out(database, json.loads(line))}
        except CosmosHttpResponseError as error:
            answer = {"status": error.status_code, "message": error.message}
        print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    main()
