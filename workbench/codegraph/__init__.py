"""tracedecay's code graphs: neighbours, paths, and how often agents touch each file."""

from workbench.codegraph.graph import CodeGraph
from workbench.codegraph.stores import CodeGraphs

__all__ = ["CodeGraph", "CodeGraphs"]
