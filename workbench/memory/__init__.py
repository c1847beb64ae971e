"""Agents' memory: HRR vectors, similarity and projection for any frame or array, and the curation of stores."""

from workbench.memory.hrr import bind, bundle, hermes_vector, tracedecay_vector, unbind
from workbench.memory.projection import project
from workbench.memory.statements import is_same_statement
from workbench.memory.vectors import as_vectors, nearest, similar_pairs, similarity

__all__ = [
    "as_vectors",
    "bind",
    "bundle",
    "hermes_vector",
    "is_same_statement",
    "nearest",
    "project",
    "similar_pairs",
    "similarity",
    "tracedecay_vector",
    "unbind",
]
