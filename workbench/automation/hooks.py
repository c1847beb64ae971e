"""Inbound hooks. A call starts one named schedule's job, and its payload is only kept for that run."""

import hmac
import secrets
from collections.abc import Callable, Mapping
from contextlib import suppress
from hashlib import sha256

from standardwebhooks.webhooks import Webhook, WebhookVerificationError

from workbench.automation.book import Book, check_name
from workbench.automation.runs import Runs
from workbench.automation.senders import new_signing_secret
from workbench.errors import NotFoundError, RefusedError, UsageError
from workbench.state import Row

MAX_PAYLOAD_BYTES = 256 * 1024
AUTHS = ("bearer", "hmac")

_REMEMBERED_SECONDS = 30 * 86400


class Hooks:
    def __init__(self, book: Book, runs: Runs, clock: Callable[[], float]) -> None:
        self._book, self._runs, self._clock = book, runs, clock

    def add(self, name: str, schedule: str, auth: str = "bearer") -> str:
        """Returns its secret, which is not shown again."""
        check_name(name)
        if auth not in AUTHS:
            raise UsageError(f"A hook takes {' or '.join(AUTHS)}.")
        secret = secrets.token_urlsafe(32) if auth == "bearer" else new_signing_secret()
        kept = _digest(secret) if auth == "bearer" else secret
        hook = name, self._book.named("schedules", schedule)["name"], auth, kept
        if not self._book.changed("insert or ignore into hooks values (?, ?, ?, ?)", *hook):
            raise UsageError(f'There is a hook "{name}" already. Remove it first.')
        return secret

    def remove(self, name: str) -> None:
        with self._book.changing() as database:
            database.execute("delete from hooks where name = ?", [self._book.named("hooks", name)["name"]])

    def listed(self) -> list[Row]:
        return self._book.rows("select name, '/api/hooks/' || name as path, schedule, auth from hooks order by name")

    def receive(self, name: str, headers: Mapping[str, str], body: bytes) -> int:
        """Returns the run's id. A signed call that comes again gets the same one."""
        query = "select hooks.*, spec from hooks join schedules on schedules.name = schedule where hooks.name = ?"
        if not (found := self._book.rows(f"{query} and not is_paused", name)):
            raise NotFoundError("There is no such hook, or its schedule is paused.")
        hook, now = found[0], self._clock()
        key = _authenticated(hook, {name.lower(): value for name, value in headers.items()}, body)
        with self._book.changing() as database:
            database.execute("delete from hook_calls where at < ?", [now - _REMEMBERED_SECONDS])
            seen = "select run_id from hook_calls where hook = ? and key = ?"
            if earlier := database.execute(seen, [hook["name"], key]).fetchone():
                return int(earlier["run_id"])
            run_id = self._runs.queue(database, hook | {"name": hook["schedule"]}, f"hook {hook['name']}", body)
            if key:
                database.execute("insert into hook_calls values (?, ?, ?, ?)", [hook["name"], key, now, run_id])
        return run_id


def _authenticated(hook: Row, headers: dict[str, str], body: bytes) -> str | None:
    """Returns what tells a signed call from any other."""
    if hook["auth"] == "bearer":
        scheme, _, token = headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer" and hmac.compare_digest(_digest(token.strip()), hook["secret"]):
            return None
    elif signature := headers.get("x-hub-signature-256"):
        expected = f"sha256={hmac.digest(hook['secret'].encode(), body, 'sha256').hex()}"
        if hmac.compare_digest(_digest(signature), _digest(expected)):
            return _digest(signature)
    else:
        with suppress(WebhookVerificationError, ValueError):
            Webhook(hook["secret"]).verify(body, headers, json_parse=False)
            return _digest(headers["webhook-id"])
    raise RefusedError(f"The {'token' if hook['auth'] == 'bearer' else 'signature'} is missing or wrong.")


def _digest(text: str) -> str:
    return sha256(text.encode(errors="replace")).hexdigest()
