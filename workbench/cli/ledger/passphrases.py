"""A backup's passphrase: from a file, the environment or the terminal, and never from an argument."""

import os
import sys
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from workbench.cli.output import ask_secret
from workbench.errors import UsageError
from workbench.ledger import DeclinedError
from workbench.ledger.transfer.envelopes import NEEDS_PASSPHRASE
from workbench.ledger.transfer.recipients import PASSPHRASE_VARIABLE

Result = TypeVar("Result")

_VARIABLES = ("WORKBENCH_BACKUP_PASSPHRASE", PASSPHRASE_VARIABLE)


def with_passphrase(options: Namespace, perform: Callable[[str | None], Result], *, is_new: bool = False) -> Result:
    """It is asked for only if nothing else will do, and a new one twice."""
    try:
        return perform(_given(options))
    except DeclinedError as error:
        if error.status != NEEDS_PASSPHRASE:
            raise
        if not sys.stdin.isatty():
            advice = f"A passphrase goes in {_VARIABLES[0]}, or in a file named by --passphrase-file."
            raise DeclinedError(error.status, f"{error} {advice}") from None
    typed = ask_secret("A passphrase for the backup" if is_new else "The backup's passphrase")
    if is_new and typed and ask_secret("Once more") != typed:
        raise UsageError("The two passphrases differ.")
    return perform(typed)


def _given(options: Namespace) -> str | None:
    if options.passphrase_file is None:
        return next(filter(None, map(os.environ.get, _VARIABLES)), None)
    with Path(options.passphrase_file).expanduser().open(encoding="utf-8-sig", errors="surrogateescape") as file:
        if not (line := file.readline(4096).rstrip("\r\n")):
            raise UsageError(f"The first line of {options.passphrase_file} is empty.")
    return line
