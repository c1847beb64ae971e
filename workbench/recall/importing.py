"""Entries from agentsview's store, from its JSON lines, or from our own."""

import json
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, get_args

import msgspec
from msgspec import Struct

from workbench.caches import fingerprint
from workbench.errors import UsageError, WorkbenchError
from workbench.ledger.ways_in import text_of
from workbench.readers.shapes import moment
from workbench.readers.sqlite import ENDINGS, StoreError, reading
from workbench.recall.citing import Cited, Citing
from workbench.recall.entries import MAX_CITED, Citation, Entry, Status

MAX_FILE_BYTES = 100 * 2**20

_STATUSES = ("accepted", "archived", *get_args(Status))
_KEPT_LABELS = ("", "correct", "useful-but-uncertain", "genuine-tradeoff")


class Evidence(Struct):
    """Other tools number messages in other ways, so only these find one."""

    ends: list[str] = []  # The agent's own ids of the first and the last.
    tool_use_ids: list[str] = []
    snippets: list[str] = []
    digest: str = ""  # Ours.

    def is_borne_out(self, found: list[Cited]) -> bool:
        quotations = [one for one in self.snippets if one.strip()]
        is_quoted = not quotations or any(one.holds(quotation) for one in found for quotation in quotations)
        return bool(found) and is_quoted and self.digest in ("", found[0].digest)


class Offered(Struct):
    session_id: str
    id: str | int | None = None
    kind: str = "fact"
    title: str = ""
    body: str = ""
    trigger: str = ""
    project: str | None = None
    status: str = ""
    review_state: str = ""
    label: str = ""
    provenance_ok: bool = True
    superseded_by: str | None = None
    created_at: str | None = None
    evidence: list[Evidence] | Evidence = []

    def __post_init__(self) -> None:
        words = (self.status, self.review_state, self.label)
        self.status, self.review_state, self.label = (one.strip().lower() for one in words)
        if self.status not in ("", *_STATUSES):
            raise ValueError(f'`status` is one of {", ".join(_STATUSES)}, and not "{self.status}"')

    @property
    def key(self) -> str:
        """Ids may repeat between files."""
        return fingerprint("import", self.session_id.rpartition(":")[2], self.kind, self.title, self.body)

    @property
    def is_vouched_for(self) -> bool:
        return self.provenance_ok and (
            self.review_state == "human_reviewed" or self.status == "approved" or bool(self.label)
        )

    def own_status(self) -> Status:
        """Another tool's approval is not ours."""
        if self.superseded_by or self.status == "superseded":
            return "superseded"
        is_refused = self.status in ("archived", "rejected") or self.review_state in ("human_rejected", "eval_raw")
        return "rejected" if is_refused or self.label not in _KEPT_LABELS else "unreviewed"


class Placed(NamedTuple):
    entry: Entry
    is_vouched_for: bool


def read_offers(path: Path) -> list[Offered]:
    if not path.is_file():
        raise UsageError(f"There is no file {path}.")
    offers = []
    for place, record in _of_store(path) if path.name.endswith(ENDINGS) else _of_lines(path):
        try:
            offers.append(msgspec.convert(_in_our_names(record), Offered, strict=False))
        except (ValueError, AttributeError, TypeError) as error:
            cause = str(error).replace("`$.", "`") if isinstance(error, ValueError) else "It is not an entry"
            raise WorkbenchError(f"{path}, {place}: {cause}. Nothing was imported.") from None
    return offers


def placed(offers: list[Offered], citing: Citing, known: dict[str, str]) -> tuple[dict[str, Placed], list[str]]:
    """The entries by their source keys, and why any is left out. `known` has the ids that keys have already."""
    entries, problems, projects, messages_of = dict[str, Placed](), [], citing.projects(), cache(citing.messages)
    own_ids = set(known.values())
    for offer in (one for one in offers if one.id not in own_ids):
        try:
            session_id = session_of(offer, citing)
            citations, is_borne_out = _citations(offer, messages_of(session_id))
            entry = Entry(
                kind=offer.kind, title=offer.title, body=offer.body, trigger=offer.trigger, session_id=session_id,
                project=projects[session_id] or offer.project, origin="import", status=offer.own_status(),
                citations=citations,
            ).checked()  # fmt: skip
            if not entry.citations:
                raise UsageError(f"No message of {session_id} has what it cites.")
        except UsageError as error:
            problems.append(f"{offer.id or offer.title[:40]}: {error}")
            continue
        entry.created_at = moment(offer.created_at) or entry.created_at
        entry.entry_id = known.get(offer.key, entry.entry_id)
        entries[offer.key] = Placed(entry, offer.is_vouched_for and is_borne_out)
    ids = {str(offer.id): entries[offer.key].entry.entry_id for offer in offers if offer.key in entries}
    for offer in offers:
        if offer.key in entries and offer.superseded_by:
            entries[offer.key].entry.superseded_by = ids.get(offer.superseded_by)
    return entries, problems


def session_of(offer: Offered, citing: Citing) -> str:
    """agentsview writes another machine's name before a tilde."""
    return citing.session_id(offer.session_id.rpartition("~")[2])


def as_line(entry: Entry) -> bytes:
    evidence = [Evidence([one.message_id], [], [one.snippet], one.digest) for one in entry.citations]
    about = {name: getattr(entry, name) for name in ("kind", "title", "body", "trigger", "project", "status")}
    more = {"superseded_by": entry.superseded_by, "created_at": entry.created_at.isoformat(), "evidence": evidence}
    return msgspec.json.encode({"id": entry.entry_id, "session_id": entry.session_id} | about | more)


def _citations(offer: Offered, messages: list[Cited]) -> tuple[list[Citation], bool]:
    """With whether the messages still say what was cited."""

    def having(own_id: str) -> list[Cited]:
        return [
            one for one in messages if any(f":{key}".endswith(f":{own_id}") for key in (one.message_id, *one.own_ids))
        ]

    cited: dict[int, Citation] = {}
    is_borne_out = True
    for evidence in offer.evidence if isinstance(offer.evidence, list) else [offer.evidence]:
        ends = [one.ordinal for own_id in filter(None, evidence.ends) for one in having(own_id)]
        found = [one for one in messages if ends and min(ends) <= one.ordinal <= max(ends)]
        found += [one for own_id in filter(None, evidence.tool_use_ids) for one in having(own_id)]
        for snippet in [] if found else evidence.snippets:
            found += [one for one in messages if one.holds(snippet)][:1]
        for one in found[:MAX_CITED]:
            cited[one.ordinal] = one.citation(next(filter(one.holds, evidence.snippets), ""))
        is_borne_out &= evidence.is_borne_out(found)
    return [cited[ordinal] for ordinal in sorted(cited)][:MAX_CITED], is_borne_out


def _in_our_names(record: dict[str, Any]) -> dict[str, Any]:
    names = {"candidate_id": "id", "type": "kind", "source_session_id": "session_id"}
    names |= {"superseded_by_entry_id": "superseded_by"}
    return {names.get(name.lower(), name.lower()): value for name, value in record.items() if value is not None}


def _of_lines(path: Path) -> list[tuple[str, Any]]:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise WorkbenchError(f"{path} has over {MAX_FILE_BYTES >> 20} MiB. Split it.")
    data, records = path.read_bytes(), []
    with suppress(ValueError, RecursionError):
        whole = json.loads(data)
        listed = (
            whole.get("rows", [whole]) if isinstance(whole, dict) else whole if isinstance(whole, list) else [whole]
        )
        return [(f"entry {number}", record) for number, record in enumerate(listed, 1)]
    for number, line in enumerate(data.splitlines(), 1):
        text = text_of(line, f"{path}, line {number},")
        try:
            records += [(f"line {number}", json.loads(text))] if text else []
        except (ValueError, RecursionError):
            raise WorkbenchError(f"{path}, line {number}: It is not JSON. Nothing was imported.") from None
    return records


def _of_store(path: Path) -> list[tuple[str, Any]]:
    try:
        with reading(str(path)) as store:
            if not store.has({"recall_entries": "id title body", "recall_evidence": "entry_id snippet"}):
                raise WorkbenchError(f"{path} has no Recall entries of agentsview's.")
            entries, evidence = (
                [dict(zip([one[0] for one in rows.description], row, strict=True)) for row in rows]
                for rows in (
                    store.connection.execute(f"select * from recall_{name}") for name in ("entries", "evidence")
                )
            )
    except StoreError as error:
        raise WorkbenchError(f"{path}: {error}") from None
    by_id: dict[str, Any] = {entry["id"]: entry | {"evidence": []} for entry in entries}
    for row in (row for row in evidence if row["entry_id"] in by_id):
        ends = [row.get(f"message_{end}_source_uuid") or "" for end in ("start", "end")]
        found = {"ends": ends, "tool_use_ids": [row.get("tool_use_id") or ""], "snippets": [row["snippet"] or ""]}
        by_id[row["entry_id"]]["evidence"].append(found)
    return [(f"entry {key}", entry) for key, entry in by_id.items()]
