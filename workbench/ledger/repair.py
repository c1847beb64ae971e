"""Mend how a ledger's lines are laid out. No event and no hash changes, and no byte is lost."""

import json
import shutil
from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import suppress

from msgspec import Struct

from workbench.files import replacing
from workbench.ledger.canonical import escaped, new_id, sync_folder, write_durably
from workbench.ledger.store import Store


class Repairs(Struct):
    changes: list[str] = []
    original: str | None = None  # A copy of the file as it was.
    set_aside: str | None = None


def repair(store: Store, *, dry_run: bool) -> Repairs:
    with store.locked(to_write=not dry_run):
        done, torn = Repairs(), list[bytes]()
        for _ in _mended(store, done.changes, torn):
            pass
        if dry_run or not done.changes:
            return done
        done.original = str(original := store.events.with_name(f"{new_id('before-repair')}.bak"))
        with replacing(original) as draft:
            shutil.copyfile(store.events, draft)
        if torn:
            write_durably(aside := store.events.with_name(f"{new_id('torn')}.txt"), torn[0])
            done.set_aside = str(aside)
        with replacing(store.events) as draft, draft.open("wb") as file:
            file.writelines(_mended(store, [], []))
        sync_folder(store.events.parent)
        return done


def _mended(store: Store, changes: list[str], torn: list[bytes]) -> Iterator[bytes]:
    """A line that cannot be read stays where it is, unless it is the last."""
    with store.events.open("rb") as file:
        last = max((number for number, line in enumerate(file, 1) if line.strip()), default=0)
        file.seek(0)
        if file.read(len(BOM_UTF8)) == BOM_UTF8:
            changes.append("Line 1: removed an editor's byte order mark.")
        else:
            file.seek(0)
        for number, line in enumerate(file, 1):
            events, rest = _split(line)
            if not line.strip() or (rest and number < last):
                yield line
                continue
            if rest:
                torn.append(rest)
                changes.append(f"Line {number}: set aside {len(rest):,} bytes that are no whole event.")
            if len(events) > 1:
                changes.append(f"Line {number}: gave each of its {len(events)} events a line.")
            elif not rest and not line.endswith(b"\n"):
                changes.append(f"Line {number}: added its line break.")
            if any(escaped(event) != event for event in events):
                changes.append(f"Line {number}: escaped a raw line separator.")
            yield from (escaped(event) + b"\n" for event in events)


def _split(line: bytes) -> tuple[list[bytes], bytes]:
    """The whole objects with which a line starts, and what is left."""
    text, events = line.decode(errors="surrogateescape"), []
    with suppress(ValueError, RecursionError):
        while (text := text.lstrip(" \t\r\n")).startswith("{"):
            end = json.JSONDecoder().raw_decode(text)[1]
            events.append(text[:end].encode())
            text = text[end:]
    return events, text.encode(errors="surrogateescape")
