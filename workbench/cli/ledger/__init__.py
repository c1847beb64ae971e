"""`workbench ledger …`."""
