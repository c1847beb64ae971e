"""A real PostgreSQL on loopback."""

import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import psycopg
from conftest import program
from loopback import free_ports, until

PASSWORD = "c0rrect-h0rse"


@contextmanager
def postgres():
    """The address of its administrator, without a database."""
    initdb, server = (Path(program(name)).resolve() for name in ("initdb", "postgres"))
    with tempfile.TemporaryDirectory() as name:
        folder, (port,), as_other = Path(name), free_ports(1), []
        (folder / "password").write_text(PASSWORD)
        if hasattr(os, "geteuid") and os.geteuid() == 0:
            # It refuses to be root. Where only root can reach its files, a namespace gives root another number.
            as_other = ["unshare", "--user", "--map-user=65534"]
            if _is_open_to_all(server):
                shutil.chown(folder, "nobody")
                as_other = ["setpriv", "--reuid=nobody"]
        setup = [initdb, "-D", "data", "-U", "admin", "--pwfile=password", "--auth=scram-sha-256", "-E", "UTF8", "-N"]
        subprocess.run([*as_other, *setup, "--no-locale"], cwd=folder, check=True, stdout=subprocess.DEVNULL)
        command = [*as_other, server, "-D", "data", "-h", "127.0.0.1", "-p", str(port), "-k", "", "-F"]
        address = f"postgresql://admin:{PASSWORD}@127.0.0.1:{port}"

        def is_ready():
            assert process.poll() is None
            with suppress(psycopg.OperationalError), psycopg.connect(f"{address}/postgres"):
                return True

        with subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL) as process:
            try:
                until(is_ready)
                yield address
            finally:
                process.send_signal(signal.SIGQUIT)


def _is_open_to_all(path):
    return all(folder.stat().st_mode & 0o001 for folder in path.parents)


def ask(address, query):
    with psycopg.connect(address, autocommit=True) as connection:
        cursor = connection.execute(query)
        return cursor.fetchall() if cursor.description else None
