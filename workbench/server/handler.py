"""What our own handlers share."""

from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader
from jupyter_server.base.handlers import JupyterHandler
from tornado import web

from workbench.access.credentials import Level
from workbench.automation.operations import Operations
from workbench.server.identity import Gate, Visitor

TEMPLATES = Path(__file__).parent / "templates"

_UNKNOWN_HOST = (
    "This dashboard does not answer to that host name. To be reached there, it needs that address as `url` under "
    "[dashboard] in config.toml, and a restart."
)
_REFUSALS = {Level.TEXT: "This link does not show text.", Level.OWNER: "Only the dashboard's owner may do that."}


class Refusal(web.HTTPError):
    def __init__(self, status: int, detail: str) -> None:
        super().__init__(status)
        self.detail = detail


class Handler(JupyterHandler):
    @property
    def gate(self) -> Gate:
        gate: Gate = self.settings["gate"]
        return gate

    @property
    def operations(self) -> Operations:
        operations: Operations = self.settings["operations"]
        return operations

    def require(self, level: Level) -> Visitor:
        visitor: Visitor | None = self.current_user
        if not visitor and "Authorization" in self.request.headers:
            raise Refusal(401, "That token or viewer's secret is wrong, or has ended. It is sent as: Bearer …")
        if not visitor:
            raise Refusal(401, "Send a token or a viewer's secret as: Authorization: Bearer …")
        if visitor.level < level:
            raise Refusal(403, _REFUSALS[level])
        return visitor

    def write_error(self, status_code: int, **details: Any) -> None:
        error = details.get("exc_info", [None] * 2)[1]
        if status_code == 500:  # Its message may quote a transcript.
            self.operations.log.write("error", "server", f"{type(self).__name__} failed with {type(error).__name__}.")
        detail = getattr(error, "detail", None) or getattr(error, "log_message", None) or f"{self._reason}."
        self.show_error(_UNKNOWN_HOST if status_code == 403 and not self.check_host() else detail)

    def show_error(self, detail: str) -> None:
        is_refused = self.get_status() in (401, 403) and self.check_host()
        self.show(message=detail, offers_login=is_refused and self.gate.login.has_password())

    def show(self, **values: object) -> None:
        """A small page with a message or the login form."""
        self.set_header("Content-Type", "text/html; charset=utf-8")
        self.set_header("Cache-Control", "no-store")
        self.finish(_templates().get_template("notice.html.j2").render(**values))


@cache
def _templates() -> Environment:
    return Environment(loader=FileSystemLoader(TEMPLATES), autoescape=True, trim_blocks=True)
