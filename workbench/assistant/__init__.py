"""Ask: a chat about the history, whose model can only read."""

from workbench.assistant.assistant import Assistant
from workbench.assistant.turns import Listener

__all__ = ["Assistant", "Listener"]
