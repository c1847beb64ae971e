"""What a check of a ledger can find."""

from typing import TYPE_CHECKING

from msgspec import Struct

from workbench.errors import WorkbenchError

if TYPE_CHECKING:
    from workbench.ledger.verifying import Verdict


class Problem(Struct, frozen=True):
    code: str
    cause: str
    line: int | None = None  # Of `file`, from 1.
    file: str = "ledger/events.jsonl"

    def __str__(self) -> str:
        return f"{self.file}{f', line {self.line}' if self.line else ''}: {self.cause}"


class DeclinedError(WorkbenchError):
    """Nothing was changed, for a reason that a script may act on: `status` is such as `DIVERGED` or `LEASE_HELD`."""

    def __init__(self, status: str, message: str) -> None:
        super().__init__(message)
        self.status = status


class UnverifiedError(WorkbenchError):
    """A ledger that fails its check gives nothing out."""

    def __init__(self, verdict: "Verdict") -> None:
        more = " `workbench ledger verify` lists the rest." * (len(verdict.failures) > 1)
        super().__init__(f"The ledger in {verdict.path} fails its check. {verdict.failures[0]}{more}")
        self.verdict = verdict
