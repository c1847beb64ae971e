"""Turn files of notes, documents and typed sources into entries."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from hashlib import sha256
from pathlib import Path
from typing import IO

import msgspec

from workbench.errors import UsageError, suggestion
from workbench.ledger.appending import Entry
from workbench.ledger.canonical import Record, new_id, timestamp
from workbench.ledger.chain import MAX_LINE_BYTES
from workbench.masking import masked

SOURCE_TYPES = ("agent_transcript", "calendar", "crm", "email", "github", "meeting", "slack", "ticket")
MAX_DOCUMENT_BYTES = 2_000_000
CHUNK_CHARACTERS = 6000

_EXTENSIONS = (
    "adoc", "cfg", "conf", "csv", "htm", "html", "ini", "json", "jsonl", "md", "mdown", "markdown", "rst", "text",
    "toml", "tsv", "txt", "xml", "yaml", "yml",
)  # fmt: skip
_IGNORED = ("__pycache__", "venv", "node_modules", "dist", "build")


def text_of(content: bytes, name: object) -> str:
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise UsageError(f"{name} is not UTF-8 text. Save it as UTF-8.")
    return re.sub(r"\r\n?", "\n", text).strip()


def notes_in(file: IO[bytes], name: object, defaults: Record) -> Iterator[Entry]:
    """One JSON object a line."""
    for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_BYTES + 1), b""), 1):
        if len(line) > MAX_LINE_BYTES:
            raise UsageError(f"{name}, line {number}: it has over {MAX_LINE_BYTES >> 20} MiB. Nothing was added.")
        if not (text := text_of(line, f"{name}, line {number},")):
            continue
        try:
            if not isinstance(record := json.loads(text), dict):
                raise ValueError('each line must be one object, such as {"kind": "note", "text": "…"}')
            given = {key.strip().lower().replace("-", "_"): value for key, value in record.items() if value is not None}
            for key in given.keys() - Entry.__struct_fields__:
                advice = suggestion(key, Entry.__struct_fields__)
                raise ValueError(f'there is no key "{key}"; anything else goes under "metadata". {advice}')
            yield msgspec.convert(defaults | given, Entry)
        except (ValueError, RecursionError) as error:
            cause = f"it is not one JSON object ({error.msg})" if isinstance(error, json.JSONDecodeError) else error
            raise UsageError(f"{name}, line {number}: {str(cause).rstrip('.')}. Nothing was added.") from None


def files_in(paths: Sequence[Path]) -> Iterator[tuple[Path, str]]:
    """Each with its name in the ledger. Hidden and built files in a folder are passed over."""
    for path in paths:
        if not path.exists():
            raise UsageError(f"There is no file or folder {path}.")
    for top in (Path(os.path.abspath(path)) for path in paths):
        found = [] if top.is_dir() else [top]
        for folder, folders, names in os.walk(top):
            folders[:] = [name for name in folders if name[0] != "." and name not in _IGNORED]
            found += [Path(folder, name) for name in names if name[0] != "."]
        base = Path.cwd() if top.is_relative_to(Path.cwd()) else top.parent
        yield from ((path, path.relative_to(base).as_posix()) for path in sorted(found))


def document_entries(path: Path, name: str, session_id: str, scope: str) -> list[Entry]:
    """Raises UsageError with the reason why it is passed over."""
    if path.suffix.lower()[1:] not in _EXTENSIONS or not path.is_file():
        raise UsageError(f"{name} is no kind of text file that is read.")
    if path.stat().st_size > MAX_DOCUMENT_BYTES:
        raise UsageError(f"{name} has over {MAX_DOCUMENT_BYTES:,} bytes.")
    # It is masked before it is cut, as a part of a secret may not look like one.
    if not (chunks := chunks_of(masked(text_of(content := path.read_bytes(), name)))):
        raise UsageError(f"{name} is empty.")
    metadata = {
        "schema": "total-recall-document-ingest-v1", "document_ingest_id": new_id("docingest"), "document_path": name,
        "source_file": str(path), "file_name": path.name, "file_extension": path.suffix.lower(),
        "file_sha256": sha256(content).hexdigest(), "file_size_bytes": len(content), "chunk_count": len(chunks),
    }  # fmt: skip
    return [
        Entry(
            f"Document: {name}\nChunk: {number}/{len(chunks)}\n\n{chunk}", "document", session_id, scope,
            f"document:{name}", metadata | {"chunk_index": number, "chunk_chars": len(chunk)},
        )
        for number, chunk in enumerate(chunks, 1)
    ]  # fmt: skip


def chunks_of(text: str, size: int = CHUNK_CHARACTERS) -> list[str]:
    """Whole paragraphs where they fit."""
    if len(text) <= size:
        return [text] if text else []
    chunks = [""]
    for paragraph in filter(None, map(str.strip, re.split(r"\n{2,}", text))):
        if len(paragraph) > size:
            chunks += [*(paragraph[start : start + size] for start in range(0, len(paragraph), size)), ""]
        elif chunks[-1] and len(chunks[-1]) + 2 + len(paragraph) > size:
            chunks.append(paragraph)
        else:
            chunks[-1] += "\n\n" * bool(chunks[-1]) + paragraph
    return [chunk for chunk in chunks if chunk.strip()]


def source_entry(
    source_type: str, text: str, *, title: str = "", occurred_at: datetime | None = None, actor: str = "",
    participants: Sequence[str] = (), session_id: str = "working-context", scope: str = "private",
    metadata: Record | None = None,
) -> Entry:  # fmt: skip
    """A meeting, a message or the like. It takes effect when it occurred."""
    if (kind := re.sub(r"[- ]", "_", source_type.strip().lower())) not in SOURCE_TYPES:
        raise UsageError(f'There is no type of source "{source_type}". {suggestion(kind, SOURCE_TYPES)}')
    if not text.strip():
        raise UsageError("The text is empty.")
    title, when = " ".join(title.split()) or f"{kind} source", timestamp(occurred_at) if occurred_at else ""
    header = {"Source type": kind, "Title": title, "Occurred at": when, "Actor": actor}
    header["Participants"] = ", ".join(participants)
    lines = [f"{name}: {' '.join(value.split())}" for name, value in header.items() if value]
    described = {
        "schema": "total-recall-working-context-source-v1", "source_type": kind, "source_id": new_id(f"source_{kind}"),
        "title": title, "actor": actor, "occurred_at": when, "participants": list(participants),
    }  # fmt: skip
    body = "\n".join([*lines, "", text.strip()])
    return Entry(body, f"source_{kind}", session_id, scope, f"{kind}:{title}", (metadata or {}) | described)
