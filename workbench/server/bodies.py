"""The limit on a request's body. Tornado's own cuts the connection, so that the client reads no answer."""

from collections.abc import Awaitable

from tornado import httputil
from tornado.httpserver import HTTPServer

from workbench.api.rows import as_json

MAX_BODY_BYTES = 2**20
MAX_DRAINED_BYTES = 2**30  # So much is read and dropped, for the sake of an answer.


class CappedServer(HTTPServer):
    def start_request(self, server_conn: object, request_conn: httputil.HTTPConnection) -> httputil.HTTPMessageDelegate:
        return _CappedRequest(super().start_request(server_conn, request_conn), request_conn)


class _CappedRequest(httputil.HTTPMessageDelegate):
    def __init__(self, inner: httputil.HTTPMessageDelegate, connection: httputil.HTTPConnection) -> None:
        self._inner, self._connection, self._size = inner, connection, 0

    def headers_received(
        self, start_line: httputil.RequestStartLine | httputil.ResponseStartLine, headers: httputil.HTTPHeaders
    ) -> Awaitable[None] | None:
        return self._inner.headers_received(start_line, headers)

    def data_received(self, chunk: bytes) -> Awaitable[None] | None:
        self._size += len(chunk)
        return self._inner.data_received(chunk) if self._size <= MAX_BODY_BYTES else None

    def finish(self) -> None:
        if self._size <= MAX_BODY_BYTES:
            self._inner.finish()
            return
        self._inner.on_connection_close()
        body = as_json({"detail": f"A body may have {MAX_BODY_BYTES >> 20} MiB."})
        headers = httputil.HTTPHeaders({"Content-Type": "application/json", "Content-Length": str(len(body))})
        self._connection.write_headers(httputil.ResponseStartLine("HTTP/1.1", 413, "Content Too Large"), headers, body)
        self._connection.finish()

    def on_connection_close(self) -> None:
        self._inner.on_connection_close()
