"""Workbench in Hermes's dashboard. `plugin/` is copied there, and runs in Hermes's own Python."""
