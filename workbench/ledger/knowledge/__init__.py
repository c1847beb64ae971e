"""What follows from a ledger's events by rules alone. Each statement cites the event that it comes from."""
