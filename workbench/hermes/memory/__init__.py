"""Hermes's memory on a ledger: save each turn, sign, check, and give back only what has passed."""
