"""The style sheet and the Vega bundle, which pages and reports share. Neither comes from the network."""

import signal
from importlib.metadata import version
from pathlib import Path
from threading import Lock

from workbench.caches import Cache, fingerprint
from workbench.files import workbench_home

STATIC = Path(__file__).parent / "views" / "static"

_building = Lock()
_ANNOUNCE = "(globalThis.workbenchVega ??= Promise.withResolvers()).resolve(vegaEmbed);"


def style_sheet() -> str:
    return (STATIC / "workbench.css").read_text(encoding="utf-8")


def vega_bundle() -> Path:
    """Vega, Vega-Lite and vega-embed as one module, built on first use."""
    cache, key = Cache(workbench_home() / "cache", "vega", ".js"), fingerprint(version("vl-convert-python"), _ANNOUNCE)
    with _building:
        if not cache.path(key).exists():
            import vl_convert

            bundle = vl_convert.javascript_bundle(_ANNOUNCE)
            with cache.writing(key) as draft:
                draft.write_text(f"{bundle}\nexport default {{}};", encoding="utf-8")
    return cache.path(key)


def build_apart() -> None:
    """In a process of its own, which Ctrl-C ends at once. Python would first let the bundler finish."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    vega_bundle()
