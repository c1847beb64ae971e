"""A plan, as it is saved and shown. Its texts are masked."""

import json
from collections.abc import Collection
from datetime import datetime
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from workbench.errors import UsageError, WorkbenchError
from workbench.files import replacing
from workbench.masking import MASK

FactId = int | str


class Action(Struct):
    """The delete of a fact that is provably the same statement as one that stays."""

    op: Literal["delete"]
    store: str
    fact_id: FactId
    duplicate_of: FactId
    content: str
    kept_content: str
    reason: str
    path: str
    digest: str  # Of each of the two facts, as they were reviewed.
    kept_digest: str


class Match(Struct):
    """Two facts that are alike. `a` is the one to keep, if they are merged."""

    store: str
    a_id: FactId
    b_id: FactId
    reason: str
    similarity: float
    a_content: str
    b_content: str
    b_store: str
    family: list[FactId] = []  # All the facts that fill in the same template.
    digests: dict[str, str] = {}  # Of each fact as it was shown, by its id.

    @property
    def has_secret(self) -> bool:
        return MASK in self.a_content + self.b_content


class Candidate(Struct):
    kind: Literal["secret", "transient", "superseded", "contradicting"]
    store: str
    fact_id: FactId
    content: str
    reason: str
    digest: str
    other_id: FactId | None = None
    other_content: str | None = None


class Plan(Struct):
    made_at: datetime
    facts: int
    actions: list[Action]
    review: list[Match] = []
    across: list[Match] = []
    hygiene_candidates: list[Candidate] = []

    @classmethod
    def load(cls, path: Path) -> "Plan":
        if not path.is_file():
            raise UsageError(f"There is no plan in {path}. Make one with `workbench memory plan`.")
        try:
            return msgspec.convert(json.loads(path.read_bytes()), cls)
        except (ValueError, RecursionError) as error:
            raise WorkbenchError(f"{path} is not a plan from `workbench memory plan`: {error}.") from None

    def save(self, path: Path) -> None:
        with replacing(path) as draft:
            draft.write_bytes(msgspec.json.encode(self))

    def forget(self, texts: Collection[str]) -> None:
        """Stop quoting these texts."""
        for entry in (*self.actions, *self.review, *self.across, *self.hygiene_candidates):
            for name in entry.__struct_fields__:
                if name.endswith("content") and getattr(entry, name) in texts:
                    setattr(entry, name, "[deleted]")


def public_id(fact_id: str) -> FactId:
    return int(fact_id) if fact_id.isascii() and fact_id.isdigit() and str(int(fact_id)) == fact_id else fact_id
