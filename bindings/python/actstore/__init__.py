"""Apache OpenWhisk activation records in Azure Cosmos DB or SQLite."""

from ._answers import Answer, Error, Page, Record, Unfinished, answers
from ._async_store import AsyncFollower, AsyncStore
from ._native import version as _version
from ._store import Follower, Store

__all__ = ["Answer", "AsyncFollower", "AsyncStore", "Error", "Follower", "Page", "Record", "Store",
           "Unfinished", "answers"]
__version__ = _version()
