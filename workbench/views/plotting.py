"""Altair, imported quickly: jsonschema spends 0.8 s on a grammar for IRIs, which Altair never checks."""

import sys

_is_hidden = sys.modules.setdefault("rfc3987_syntax", None) is None  # type: ignore[arg-type]
import altair as alt  # noqa: E402
from altair.utils.schemapi import debug_mode  # noqa: E402

if _is_hidden:
    del sys.modules["rfc3987_syntax"]

__all__ = ["alt", "debug_mode"]
