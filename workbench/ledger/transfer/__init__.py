"""A ledger beyond one machine, in Total Recall's formats: exports, backups, remotes, leases, forks and handoffs."""

from workbench.ledger.transfer.backups import back_up, list_backups
from workbench.ledger.transfer.devices import Devices
from workbench.ledger.transfer.exporting import export, fork_import, restore
from workbench.ledger.transfer.handoffs import accept_handoff, issue_handoff
from workbench.ledger.transfer.remotes import Remote

__all__ = [
    "Devices", "Remote", "accept_handoff", "back_up", "export", "fork_import", "issue_handoff", "list_backups",
    "restore",
]  # fmt: skip
