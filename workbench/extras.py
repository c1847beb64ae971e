"""The parts that are installed only on request."""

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
