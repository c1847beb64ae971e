"""Workbench in Hermes: a tab in its dashboard, and a memory provider.

`plugin/` is copied there, and runs in Hermes's own Python. `memory/` is what the provider calls in ours.
"""
