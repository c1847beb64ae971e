"""A connection. No message holds the address as it was typed, since that may have a password."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from workbench.addresses import is_loopback
from workbench.errors import UsageError, WorkbenchError

Connection = psycopg.Connection[tuple[Any, ...]]

PUBLIC, PUSHED = "workbench", "workbench_pushed"  # The schemas of the views, and of each machine's rows.

_SHOWN = {"user": "{}@", "port": ":{}"}


class Server:
    def __init__(self, address: str) -> None:
        # With a bare @ or / in a password, libpq would take a part of it for the host, and quote that.
        is_plain = re.fullmatch(r"\w+://([^@/]*@)?(\[[^\]@]*\]|[^@/?:]*)(:\d*)?(,[^@/?]*)?([/?][^@]*)?", address)
        try:
            given = {name: str(value) for name, value in conninfo_to_dict(address).items()} if is_plain else {}
        except (psycopg.Error, ValueError):
            given = {}
        if not given:
            raise UsageError(
                "Write a database as postgresql://USER@HOST:5432/NAME, with only libpq's own options. Put its "
                "password in PGPASSWORD or ~/.pgpass, or write @, / and % in it as %40, %2F and %25."
            )
        user, port = (form.format(given[name]) if name in given else "" for name, form in _SHOWN.items())
        self.name = f"postgresql://{user}{given.get('host', '')}{port}/{given.get('dbname', '')}"
        self._settings = _defaults(given) | given | {"client_encoding": "UTF8"}

    @contextmanager
    def connected(self) -> Iterator[Connection]:
        """Outside a transaction, each statement commits."""
        try:
            with psycopg.connect(autocommit=True, prepare_threshold=None, **self._settings) as connection:  # type: ignore[arg-type]
                if (encoding := connection.info.parameter_status("server_encoding")) != "UTF8":
                    raise WorkbenchError(f"{self.name} is in {encoding}. Use a database in UTF8.")
                connection.isolation_level = psycopg.IsolationLevel.READ_COMMITTED
                connection.execute(f"set search_path = {PUSHED}; set jit = off")
                yield connection
        except psycopg.Error as error:
            cause = (error.diag.message_primary or str(error)).partition("\n")[0].rpartition(" failed: ")[2]
            advice = " Without TLS all goes in clear; to allow that, add ?sslmode=prefer" * (
                "SSL was required" in cause
            )
            raise WorkbenchError(f"{self.name}: {' '.join(cause.split()).rstrip('.')}.{advice}") from None


def _defaults(given: dict[str, str]) -> dict[str, str]:
    """Another machine is reached only over TLS. libpq's variables and a service's file come first."""
    hosts = ",".join(given.get(name) or os.environ.get(f"PG{name.upper()}", "") for name in ("host", "hostaddr"))
    is_near = all(not host or host.startswith("/") or is_loopback(host) for host in hosts.split(","))
    usual = {"PGCONNECT_TIMEOUT": ("connect_timeout", "10"), "PGAPPNAME": ("application_name", "workbench")}
    usual |= {} if is_near or "service" in given else {"PGSSLMODE": ("sslmode", "require")}
    return dict(setting for variable, setting in usual.items() if variable not in os.environ)
