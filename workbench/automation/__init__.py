"""Running notebooks with nobody watching."""
