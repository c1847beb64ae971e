"""A command's last result is kept, so that a repeat with nothing new never starts DuckDB."""

import os
import pickle
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar, cast

from workbench import __version__
from workbench.caches import Cache, fingerprint
from workbench.history import History
from workbench.sqltext import query_rules

Result = TypeVar("Result")


def remembered(history: History, name: str, asked: object, compute: Callable[[], Result], *, is_timed: bool) -> Result:
    """`is_timed` says that it depends on what day it is. Every zone's day starts on a quarter-hour."""
    if history.scope.engine:
        return compute()
    clock = os.environ.get("TZ"), os.path.realpath("/etc/localtime"), time.tzname, is_timed and time.time() // 900
    rules = __version__, query_rules(), history.price_book.key, history.config, history.scope
    cache = Cache(history.catalog.folder / "cache", name, ".pickle")
    key = fingerprint(history.catalog.segments(), rules, clock, asked)
    with suppress(OSError, EOFError, pickle.UnpicklingError):
        return cast(Result, pickle.loads(cache.path(key).read_bytes()))
    result = compute()
    with cache.writing(key) as draft:
        draft.write_bytes(pickle.dumps(result))
    return result
