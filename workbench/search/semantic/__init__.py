"""Search by meaning."""

from workbench.archive.catalog import Catalog
from workbench.archive.quoting import files_in


def is_built(catalog: Catalog) -> bool:
    """Whether the user has begun an index, by any model. Asking imports none."""
    return bool(files_in(catalog, "semantic-*"))
