"""A session on a Spark Connect server: Arrow in, SQL, and Arrow out."""

import atexit
import logging
import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import reduce
from typing import Any
from unittest.mock import patch

import pyarrow as pa

from workbench.errors import WorkbenchError

_PIECE_BYTES = 16 * 2**20  # Of one message.
_SETTINGS = {
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.ansi.enabled": "true",  # An overflow is an error.
    "spark.sql.variable.substitute": "false",  # Or `${…}` in a text would be replaced.
    "spark.sql.parser.escapedStringLiterals": "false",
    "spark.sql.decimalOperations.allowPrecisionLoss": "false",
    "spark.sql.caseSensitive": "false",
    "spark.sql.timestampType": "TIMESTAMP_LTZ",
}


class Session:
    def __init__(self, address: str) -> None:
        self._name, *options = address.split(";")
        self._name, self._views = self._name.rstrip("/"), 0
        self._secrets = [value for option in options if len(value := option.partition("=")[2]) > len("false")]
        warnings.filterwarnings("ignore", r"\[RETRIES_EXCEEDED\]")  # The client's own threads repeat our error.
        # Under `python -c`, the client takes itself to be in its own doctests, and exits.
        with self._explained(), patch.object(sys, "ps1", getattr(sys, "ps1", ""), create=True):
            from pyspark.sql.connect.client.retries import DefaultPolicy
            from pyspark.sql.connect.session import SparkSession

            logging.getLogger("SQLQueryContextLogger").disabled = True  # It prints the server's stack.
            self._spark = SparkSession(address)
            self._spark.client.set_retry_policies([DefaultPolicy(max_retries=3)])  # Its own tries for ten minutes.
            for name, value in _SETTINGS.items():
                self._spark.conf.set(name, value)
        atexit.register(self._close)

    def rows_of(self, sql: str) -> pa.Table:
        with self._explained():
            frame = self._spark.sql(sql)
            return frame.toDF(*(f"c{number}" for number in range(len(frame.columns)))).toArrow()

    def view_of_query(self, sql: str) -> str:
        with self._explained():
            return self._view(self._spark.sql(sql))

    def view_of_files(self, addresses: list[str]) -> str:
        with self._explained():
            return self._view(self._spark.read.parquet(*addresses))

    def view_of_rows(self, rows: pa.RecordBatchReader) -> str:
        """They are sent piece by piece."""
        with self._explained():
            from pyspark.sql.pandas.types import from_arrow_schema

            schema = from_arrow_schema(rows.schema)  # It infers none where there are no rows.
            names = [self._view(self._spark.createDataFrame(piece, schema)) for piece in _pieces(rows)]
            return self._view(reduce(lambda first, second: first.unionAll(second), map(self._spark.table, names)))

    def _view(self, frame: Any) -> str:
        """It is temporary, and only this session sees it."""
        self._views += 1
        frame.createOrReplaceTempView(name := f"workbench_{self._views}")
        return name

    def _close(self) -> None:
        """The server then drops what it was sent."""
        with suppress(Exception):
            self._spark.client.set_retry_policies([])
            self._spark.client.release_session()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # About pandas, which we do not use.
            from grpc import RpcError
            from pyspark.errors import PySparkException

            try:
                yield
            except (PySparkException, RpcError) as error:
                said = f"{error} {error.__cause__}"
                if "StatusCode.UNAVAILABLE" in said or "RETRIES_EXCEEDED" in said:
                    raise WorkbenchError(f"No Spark Connect server answers at {self._name}.") from None
                cause = " ".join(re.split(r"\n\s*\n|\n== |\nJVM stack|;\n", str(error))[0].split())
                cause = reduce(lambda text, secret: text.replace(secret, "[secret]"), self._secrets, cause)
                raise WorkbenchError(f"Spark at {self._name} failed: {cause[:500]}") from None


def _pieces(rows: pa.RecordBatchReader) -> Iterator[pa.Table]:
    """At least one."""
    batches, size = list[pa.RecordBatch](), 0
    for batch in rows:
        if size + batch.nbytes > _PIECE_BYTES and batches:
            yield pa.Table.from_batches(batches).combine_chunks()
            batches, size = [], 0
        batches.append(batch)
        size += batch.nbytes
    yield pa.Table.from_batches(batches, rows.schema).combine_chunks()
