"""Why the bill is what it is: what changed, where it went, and what would cut it."""
