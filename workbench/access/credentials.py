"""The file of credentials. Of a session's or a link's secret, it has only the hash."""

from enum import IntEnum
from hashlib import sha256
from pathlib import Path

from workbench.state import StateFile

_SCHEMA = """
create table if not exists owner (
    id integer primary key check (id = 1),
    password_hash text not null,
    totp_secret text,
    totp_step integer not null default 0  -- That of the last code that was taken.
);
create table if not exists recovery_codes (digest text primary key);
create table if not exists sessions (digest text primary key, expires_at real not null);
create table if not exists attempts (address text not null, at real not null);
create table if not exists links (
    name text primary key,
    digest text not null unique,
    shows_text integer not null,
    expires_at real not null
)
"""


class Level(IntEnum):
    FIGURES = 1
    TEXT = 2
    OWNER = 3


def credentials_in(home: Path) -> StateFile:
    return StateFile(home / "access.sqlite", _SCHEMA)


def digest_of(secret: str) -> str:
    return sha256(secret.encode(errors="replace")).hexdigest()
