"""An entry, and the digest that the ledger holds of it."""

import hashlib
import re
import secrets
from datetime import UTC, datetime
from typing import Literal

import msgspec
from msgspec import Struct, field

from workbench.errors import UsageError, suggestion
from workbench.masking import masked

KINDS = ("fact", "decision", "procedure", "preference", "warning", "debugging_method", "open_question")
Status = Literal["unreviewed", "approved", "rejected", "superseded"]

MAX_CHARACTERS = {"title": 200, "body": 4000, "trigger": 500}
MAX_CITED = 64
SNIPPET_CHARACTERS = 300


class Citation(Struct):
    session_id: str
    message_id: str
    digest: str  # Of the message with its tool calls, as it was when it was cited.
    snippet: str


class Entry(Struct, kw_only=True):
    entry_id: str = field(default_factory=lambda: secrets.token_hex(4))
    kind: str
    title: str
    body: str
    trigger: str = ""  # When it applies.
    session_id: str
    project: str | None = None
    origin: str = "hand"  # Or `import`, or the model that extracted it.
    citations: list[Citation] = []
    status: Status = "unreviewed"
    superseded_by: str | None = None
    created_at: datetime = field(default_factory=lambda: datetime.now(UTC))
    salt: str = field(default_factory=lambda: secrets.token_hex(16))  # Without it, a digest could confirm a guess.

    def checked(self) -> "Entry":
        """As it is stored: masked, and within its limits."""
        self.kind = re.sub(r"[\s-]+", "_", self.kind.strip().lower())
        if self.kind not in KINDS:
            raise UsageError(f'There is no kind "{self.kind}". {suggestion(self.kind, KINDS)}')
        self.body = self.body.strip() or self.title
        self.title = " ".join((self.title.strip() or self.body.partition("\n")[0][:100]).split())
        for name, most in MAX_CHARACTERS.items():
            if len(text := getattr(self, name).strip()) > most:
                raise UsageError(f"An entry's {name} may have at most {most:,} characters.")
            setattr(self, name, masked(text.encode(errors="replace").decode()))
        if not self.body:
            raise UsageError("The entry has no text.")
        if len(self.citations) > MAX_CITED:
            raise UsageError(f"An entry may cite at most {MAX_CITED} messages.")
        return self

    @property
    def text(self) -> str:
        return "\n".join(filter(None, [self.title, self.body * (self.body != self.title), self.trigger]))

    @property
    def digest(self) -> str:
        """Of all that a trusted read gives."""
        cited = [[one.session_id, one.message_id, one.digest, one.snippet] for one in self.citations]
        about = [self.kind, self.title, self.body, self.trigger, self.session_id, self.project]
        return hashlib.sha256(msgspec.json.encode([self.salt, self.entry_id, *about, cited])).hexdigest()
