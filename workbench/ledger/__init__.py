"""Memory that can be proved: hash-chained, signed ledgers in Total Recall's format."""

from workbench.ledger.appending import Entry
from workbench.ledger.ledger import Ledger
from workbench.ledger.problems import DeclinedError, UnverifiedError

__all__ = ["DeclinedError", "Entry", "Ledger", "UnverifiedError"]
