"""Prices, and reports of what requests cost."""
