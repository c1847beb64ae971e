"""The `%%sql` cell magic."""

import sys
from typing import TYPE_CHECKING, Protocol

from workbench.errors import UsageError

if TYPE_CHECKING:
    import polars as pl


class Queryable(Protocol):
    def sql(self, query: str) -> "pl.DataFrame": ...


def register(history: Queryable) -> None:
    """Under IPython, make `%%sql` query `history`. `%%sql name` also keeps the frame in that variable."""
    ipython = sys.modules.get("IPython")
    shell = ipython and ipython.get_ipython()
    if not shell:
        return

    def sql(line: str, cell: str) -> "pl.DataFrame":
        if (name := line.strip()) and not name.isidentifier():
            raise UsageError("Put the query on the lines below %%sql. Only a variable's name may follow it.")
        frame = history.sql(cell)
        if name:
            shell.user_ns[name] = frame
        return frame

    shell.register_magic_function(sql, "cell")
