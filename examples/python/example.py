"""Stores an activation, reads it back, and meets an error."""

import time
import uuid

import actstore


def main() -> None:
    now_ms = time.time_ns() // 1_000_000
    activation_id = uuid.uuid4().hex
    with actstore.Store(":memory:") as store:
        store.put({
            "namespace": "guest", "name": "hello", "subject": "guest", "version": "0.0.1",
            "activationId": activation_id, "start": now_ms - 40, "end": now_ms, "publish": False,
            "response": {"statusCode": 0, "result": {"greeting": "Hello"}},
            "logs": [], "annotations": [],
        })
        print("result:", store.get("guest", activation_id)["response"]["result"])
        print("listed:", [summary["name"] for summary in store.list("guest", since="15m")])
        store.delete("guest", activation_id)
        print("left:", store.count("guest"))
        try:
            store.get("guest", activation_id)
        except actstore.Error as error:
            print(f"{error.status}: {error}")


if __name__ == "__main__":
    main()
