"""The Workbench folder as one encrypted file."""

from workbench.backup.restoring import Restored, restore
from workbench.backup.saving import Saved, back_up

__all__ = ["Restored", "Saved", "back_up", "restore"]
