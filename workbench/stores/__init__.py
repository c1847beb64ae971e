"""Other tools' SQLite stores. Each kind says how to find and recognise it; its SQL is in `queries/stores/`."""

from workbench.stores import agentsview, hermes, ledgers, notes, other, tracedecay

KINDS = [agentsview.KIND, *hermes.KINDS, *tracedecay.KINDS, *notes.KINDS, ledgers.KIND, other.KIND]
