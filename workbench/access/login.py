"""The owner's password, second factor and sessions."""

import re
import secrets
import sqlite3
import time
import unicodedata
from contextlib import suppress
from pathlib import Path

import pyotp
from argon2 import PasswordHasher
from argon2.exceptions import VerificationError

from workbench.access.credentials import credentials_in, digest_of
from workbench.errors import RefusedError, UsageError

MIN_PASSWORD, MAX_PASSWORD = 12, 1000
SESSION_DAYS = 7
RECOVERY_CODES = 10

_WINDOW_SECONDS = 900
_FAILURES_OF_ONE, _FAILURES_OF_ALL = 5, 100
_STEP_SECONDS = 30


class TooManyAttemptsError(RefusedError):
    pass


class Login:
    def __init__(self, home: Path) -> None:
        self._file = credentials_in(home)

    def has_password(self) -> bool:
        return bool(self._file.rows("select 1 from owner"))

    def has_totp(self) -> bool:
        return bool(self._file.rows("select 1 from owner where totp_secret is not null"))

    def recovery_codes_left(self) -> int:
        return len(self._file.rows("select 1 from recovery_codes"))

    def described(self) -> str:
        if not self.has_totp():
            return "A password is set, with no second factor." if self.has_password() else "No password is set."
        return f"A password and a second factor are set. Recovery codes left: {self.recovery_codes_left()}."

    def set_password(self, password: str) -> None:
        """It ends every session."""
        if not MIN_PASSWORD <= len(password) <= MAX_PASSWORD:
            raise UsageError(f"A password has from {MIN_PASSWORD} to {MAX_PASSWORD:,} characters.")
        hashed = PasswordHasher().hash(_bytes_of(password))
        with self._file.changing() as database:
            insert = "insert into owner (id, password_hash) values (1, ?1)"
            database.execute(f"{insert} on conflict (id) do update set password_hash = ?1", [hashed])
            _clear(database, "sessions", "attempts")

    def turn_off(self) -> None:
        with self._file.changing() as database:
            _clear(database, "owner", "recovery_codes", "sessions", "attempts", "links")

    def new_totp(self) -> pyotp.TOTP:
        """Nothing is stored until a code of it is confirmed."""
        if not self.has_password():
            raise UsageError("Set a password first.")
        return pyotp.TOTP(pyotp.random_base32(), name="owner", issuer="Workbench")

    def enable_totp(self, totp: pyotp.TOTP, code: str) -> list[str]:
        """Returns the recovery codes. It ends every session."""
        if not (step := _step_of(totp.secret, code, after=0)):
            raise UsageError("That code is not the present one. Check the clocks, and try again.")
        codes = ["-".join(re.findall("....", secrets.token_hex(10))) for _ in range(RECOVERY_CODES)]
        with self._file.changing() as database:
            _clear(database, "recovery_codes", "sessions")
            database.execute("update owner set totp_secret = ?, totp_step = ?", [totp.secret, step])
            database.executemany("insert into recovery_codes values (?)", [[digest_of(_bare(one))] for one in codes])
        return codes

    def disable_totp(self) -> None:
        with self._file.changing() as database:
            database.execute("update owner set totp_secret = null, totp_step = 0")
            _clear(database, "recovery_codes")

    def log_in(self, password: str, code: str, address: str) -> str:
        """Returns the new session's secret. A refusal does not say which of the two was wrong."""
        attempt, hashed = self._verified(password, address)
        with self._file.changing() as database:
            owner = database.execute("select * from owner where password_hash = ?", [hashed]).fetchone()
            if not owner or (owner["totp_secret"] and not _spend(database, owner, code)):
                raise RefusedError(f"The password{' or the code' * self.has_totp()} is wrong.")
            database.execute("delete from attempts where rowid = ?", [attempt])
            database.execute("delete from sessions where expires_at < ?", [now := time.time()])
            secret = secrets.token_urlsafe(32)
            database.execute("insert into sessions values (?, ?)", [digest_of(secret), now + SESSION_DAYS * 86400])
        return secret

    def confirm(self, password: str) -> None:
        """Before a change from a page, which someone else may be sitting at."""
        if self.has_password():
            attempt, hashed = self._verified(password, "a page")
            if not hashed:
                raise RefusedError("The present password is wrong.")
            self._file.rows("delete from attempts where rowid = ?", attempt)

    def is_session(self, secret: str) -> bool:
        query = "select 1 from sessions where digest = ? and expires_at > ?"
        return bool(self._file.rows(query, digest_of(secret), time.time()))

    def log_out(self, secret: str) -> None:
        self._file.rows("delete from sessions where digest = ?", digest_of(secret))

    def _verified(self, password: str, address: str) -> tuple[int | None, str | None]:
        """The attempt's id, and the hash if the password fits it. It counts as failed until it is struck out."""
        with self._file.changing() as database:
            now = time.time()
            database.execute("delete from attempts where at not between ? and ?", [now - _WINDOW_SECONDS, now + 60])
            own, total = database.execute("select total(address = ?), count(*) from attempts", [address]).fetchone()
            if own >= _FAILURES_OF_ONE or total >= _FAILURES_OF_ALL:
                raise TooManyAttemptsError(f"Too many attempts have failed. Wait {_WINDOW_SECONDS // 60} minutes.")
            attempt = database.execute("insert into attempts values (?, ?)", [address, now]).lastrowid
        for owner in self._file.rows("select password_hash from owner"):
            with suppress(VerificationError):
                PasswordHasher().verify(owner["password_hash"], _bytes_of(password[: MAX_PASSWORD + 1]))
                return attempt, owner["password_hash"]
        return attempt, None


def _spend(database: sqlite3.Connection, owner: sqlite3.Row, code: str) -> bool:
    """Each code works once."""
    if step := _step_of(owner["totp_secret"], code, after=owner["totp_step"]):
        database.execute("update owner set totp_step = ?", [step])
        return True
    return bool(database.execute("delete from recovery_codes where digest = ?", [digest_of(_bare(code))]).rowcount)


def _step_of(secret: str, code: str, *, after: int) -> int | None:
    now, codes = int(time.time() // _STEP_SECONDS), pyotp.HOTP(secret)
    return next(
        (step for step in (now, now - 1, now + 1) if step > after and codes.verify(_bare(code), counter=step)), None
    )


def _bare(code: str) -> str:
    return re.sub("[^0-9a-z]", "", code.lower())


def _bytes_of(password: str) -> bytes:
    """Keyboards differ in how they spell an accent."""
    return unicodedata.normalize("NFKC", password).encode(errors="replace")


def _clear(database: sqlite3.Connection, *tables: str) -> None:
    for table in tables:
        database.execute(f"delete from {table}")
