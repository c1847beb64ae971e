"""Which readers there are, where their sources lie, and what a path that the user names holds."""
