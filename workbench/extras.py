"""Optional packages: those that are installed only on request, and one that is better left out."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec

from workbench.errors import WorkbenchError

_MODULES = {
    "ask": ("pydantic_ai", "openai", "anthropic", "keyring"),
    "semantic": ("onnxruntime", "tokenizers", "huggingface_hub"),
    "spark": ("pyspark", "grpc", "sqlglot"),
    "team": ("s3fs", "psycopg", "sqlglot"),
}


def require_extra(name: str) -> None:
    if not all(map(find_spec, _MODULES[name])):
        raise WorkbenchError(
            f"That needs the extra \"{name}\". Run `pip install 'agent-workbench[{name}]'` or, in a checkout, "
            f"`make extras EXTRAS={name}`."
        )


@contextmanager
def without_iri_grammar() -> Iterator[None]:
    """jsonschema's import spends 0.8 s on a grammar for IRIs if it finds one. Neither Altair nor Jupyter checks any."""
    is_hidden = sys.modules.setdefault("rfc3987_syntax", None) is None  # type: ignore[arg-type]
    try:
        yield
    finally:
        if is_hidden:
            sys.modules.pop("rfc3987_syntax", None)
