"""Files in, plain records out. `agents/` has a module per agent, and the rest is what those share."""
