"""Who is asking: the owner, by token or password, or a viewer, by a link."""

import os
import secrets
from dataclasses import dataclass, field
from typing import Any

from jupyter_server.auth.identity import IdentityProvider, User

from workbench.access.credentials import Level
from workbench.access.links import Links
from workbench.access.login import Login
from workbench.files import workbench_home


@dataclass
class Visitor(User):
    level: Level = Level.FIGURES
    secret: str = field(default="", repr=False)  # What it has shown.
    is_script: bool = False  # It came in a header.


class Gate:
    """Once there is a password, no token opens the pages, and only one that the owner has fixed opens the API."""

    def __init__(self, *, is_shared: bool) -> None:
        self.login, self.links, self._is_shared = Login(workbench_home()), Links(workbench_home()), is_shared
        self.fixed_token = os.environ.get("WORKBENCH_TOKEN")
        self.token = self.fixed_token or secrets.token_hex(24)
        self._single_use_token = ""
        self._token_session = secrets.token_urlsafe(32)

    def wants_password(self) -> bool:
        return self._is_shared or self.login.has_password()

    def single_use_token(self) -> str:
        """For a link that others may read, as in a browser's command line or a transcript. It ends the one before."""
        self._single_use_token = secrets.token_hex(24)
        return self._single_use_token

    def session_for(self, token: str) -> str | None:
        """For the token in an address."""
        if _is_same(token, self._single_use_token):
            self._single_use_token = ""
        elif not _is_same(token, self.token):
            return None
        return None if self.wants_password() else self._token_session

    def visitor(self, secret: str, *, is_script: bool) -> Visitor | None:
        level: Level | None
        if _is_same(secret, self.token if is_script else self._token_session):
            level = Level.OWNER if (is_script and self.fixed_token) or not self.wants_password() else None
        else:
            level = Level.OWNER if not is_script and self.login.is_session(secret) else self.links.level_of(secret)
        return Visitor(level.name.lower(), level=level, secret=secret, is_script=is_script) if level else None

    def still_admits(self, visitor: Visitor) -> bool:
        return bool(self.visitor(visitor.secret, is_script=visitor.is_script))

    def log_out(self, visitor: Visitor) -> None:
        self.login.log_out(visitor.secret)
        if visitor.secret == self._token_session:
            self._token_session = secrets.token_urlsafe(32)


class Identity(IdentityProvider):
    def get_handlers(self) -> list[tuple[str, object]]:
        return []

    def get_user(self, handler: Any) -> Visitor | None:
        gate: Gate = handler.settings["gate"]
        if header := self.auth_header_pat.match(handler.request.headers.get("Authorization", "")):
            handler._token_authenticated = True  # Another site cannot add a header, so no origin is checked.
            return gate.visitor(header[2].strip(), is_script=True)
        token = handler.request.query_arguments.get("token", [b""])[-1].decode(errors="replace")
        if secret := token and gate.session_for(token):
            remember(handler, secret)
        secret = secret or handler.get_cookie(handler.settings["session_cookie"])
        return gate.visitor(secret, is_script=False) if secret else None


def remember(handler: Any, secret: str, days: float | None = None) -> None:
    is_secure = handler.request.protocol == "https"
    handler.set_cookie(
        handler.settings["session_cookie"], secret, expires_days=days, httponly=True, samesite="Lax", secure=is_secure
    )


def _is_same(given: str, wanted: str) -> bool:
    return bool(wanted) and secrets.compare_digest(given.encode(errors="replace"), wanted.encode(errors="replace"))
