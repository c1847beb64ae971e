"""The spellings that hashes and file names depend on."""

import json
import os
import re
import sys
from contextlib import suppress
from datetime import UTC, datetime
from hashlib import sha256
from pathlib import Path
from typing import Any

from workbench.files import replacing

Record = dict[str, Any]

# Total Recall 1.3.0 takes these for line ends. They are hashed as they are, and stored escaped.
SEPARATORS = {letter.encode(): f"\\u{ord(letter):04x}".encode() for letter in "\x85\u2028\u2029"}

_encode = json.JSONEncoder(sort_keys=True, separators=(",", ":"), ensure_ascii=False).encode


def canonical(value: object) -> bytes:
    """This is Python's own spelling of JSON, and not that of RFC 8785."""
    return _encode(value).encode()


def digest(value: object) -> str:
    return sha256(canonical(value)).hexdigest()


def without(record: Record, key: str) -> Record:
    return {name: value for name, value in record.items() if name != key}


def escaped(line: bytes) -> bytes:
    for raw, escape in () if line.isascii() else SEPARATORS.items():
        line = line.replace(raw, escape)
    return line


def safe(name: str) -> str:
    return re.sub(r"[^\w.-]", "_", name.strip()).strip("._") or "default"


def timestamp(at: datetime | None = None) -> str:
    return f"{(at or datetime.now(UTC)).astimezone(UTC).isoformat(timespec='seconds')[:19]}Z"


def new_id(prefix: str, at: datetime | None = None) -> str:
    return f"{safe(prefix)[:60]}_{re.sub('[-:]', '', timestamp(at))}_{os.urandom(4).hex()}"


def moment_of(value: object) -> datetime | None:
    """A time in ISO 8601. One without a zone is in UTC."""
    try:
        at = datetime.fromisoformat(value.strip()) if isinstance(value, str) else None
        return at and (at.astimezone(UTC) if at.tzinfo else at.replace(tzinfo=UTC))
    except (ValueError, OverflowError):
        return None


def read_record(path: Path) -> Record:
    """Raises ValueError if the file is missing or holds no JSON object."""
    try:
        record = json.loads(path.read_bytes())
        canonical(record)
    except FileNotFoundError:
        raise ValueError("it is missing") from None
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    if not isinstance(record, dict):
        raise ValueError("it is no JSON object")
    return record


def records_in(folder: Path) -> dict[Path, Record]:
    """The readable ones, for files that decide nothing."""
    records = {}
    for path in sorted(folder.glob("*.json")):
        try:
            records[path] = read_record(path)
        except (ValueError, OSError):
            continue
    return records


def write_record(path: Path, record: Record) -> None:
    write_durably(path, json.dumps(record, sort_keys=True, indent=2, ensure_ascii=False).encode() + b"\n")


def write_durably(path: Path, content: bytes) -> None:
    with replacing(path) as draft:
        draft.write_bytes(content)
    sync_folder(path.parent)


def sync_file(descriptor: int) -> None:
    os.fsync(descriptor)
    if sys.platform == "darwin":  # There, that stops at the drive's own cache.
        import fcntl

        with suppress(OSError):  # Not every file system has it.
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)


def sync_folder(folder: Path) -> None:
    """A new name is on disk only once its folder is. Windows has no such call."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            sync_file(descriptor)
        finally:
            os.close(descriptor)
