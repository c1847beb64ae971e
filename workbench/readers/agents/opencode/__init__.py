"""OpenCode, and Kilo under its own name: a SQLite store in two versions, and before that a JSON file per object."""

from workbench.readers.agents.opencode.database import Store
from workbench.readers.agents.opencode.files import Files

READERS = [Store("opencode"), Files("opencode"), Store("kilo"), Files("kilo")]
