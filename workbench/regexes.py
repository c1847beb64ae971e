"""Regular expressions for the modules that every command imports. Compiling them all would take a twentieth of it."""

import re
from typing import Any, AnyStr, cast


class _Deferred:
    def __init__(self, pattern: str | bytes, flags: int) -> None:
        self._pattern, self._flags = pattern, flags

    def __getattr__(self, name: str) -> Any:
        setattr(self, name, value := getattr(re.compile(self._pattern, self._flags), name))
        return value


def regex(pattern: AnyStr, flags: int = 0) -> re.Pattern[AnyStr]:
    """Compiled when one of its methods is first used."""
    return cast(re.Pattern[AnyStr], _Deferred(pattern, flags))
