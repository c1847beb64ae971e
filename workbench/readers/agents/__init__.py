"""One module per agent. Each lists its readers in `READERS`, and is found by being here."""
