"""Beyond one machine: what may leave it, the push to a target, and reading what a team has pushed."""
