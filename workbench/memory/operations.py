"""Deletes and merges, and what came of each."""

from collections.abc import Mapping
from datetime import datetime
from typing import Literal

from msgspec import Struct

from workbench.errors import WorkbenchError
from workbench.memory.plans import FactId
from workbench.memory.stores import digest_of
from workbench.stores.facts import Fact


class Operation(Struct):
    """A delete of `fact_ids`. A merge also gives their tags and entities, and any new `content`, to `kept_id`."""

    op: Literal["delete", "merge"]
    fact_ids: list[str]
    kept_id: str | None = None
    content: str | None = None
    digests: dict[str, str] = {}  # Of the facts as they were reviewed.

    def check(self, facts: Mapping[str, Fact]) -> None:
        keys = [*self.fact_ids, *filter(None, [self.kept_id])]
        if len(set(keys)) < len(keys):
            raise WorkbenchError("it names a fact twice")
        for key in keys:
            if key not in facts:
                raise WorkbenchError(f"there is no fact {key}")
            if key in self.digests and digest_of(facts[key]) != self.digests[key]:
                raise WorkbenchError(f"fact {key} has changed since it was reviewed")


class Outcome(Struct):
    """For `patch`, `detail` is the path of the patch. It never quotes a fact."""

    at: datetime
    op: str
    store: str
    fact_ids: list[FactId]
    kept_id: FactId | None
    status: Literal["done", "patch", "refused"]
    detail: str | None = None
