"""One module per agent: its files in, plain records out."""

from workbench.readers import claude, codex
from workbench.readers.contract import Reader

READERS: dict[str, Reader] = {"claude": claude, "codex": codex}
