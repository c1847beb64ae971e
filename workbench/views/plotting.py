"""Altair, imported quickly."""

from workbench.extras import without_iri_grammar

with without_iri_grammar():
    import altair as alt
    from altair.utils.schemapi import debug_mode

__all__ = ["alt", "debug_mode"]
