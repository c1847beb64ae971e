"""The four kinds of destination, and one attempt to reach each."""

import mimetypes
import re
import secrets
import smtplib
import ssl
from base64 import b64encode
from contextlib import closing, suppress
from datetime import UTC, datetime
from email.message import EmailMessage
from email.utils import formatdate
from html import escape
from pathlib import Path
from typing import Literal, NamedTuple
from urllib.parse import unquote, urlsplit
from zoneinfo import ZoneInfo

import msgspec
from standardwebhooks.webhooks import Webhook

from workbench import __version__
from workbench.addresses import is_loopback
from workbench.errors import UsageError, WorkbenchError
from workbench.files import replacing, workbench_home

MAX_REPORT_BYTES = 20 * 2**20

_TIMEOUT_SECONDS = 20
_SLACK_CHARACTERS = 3900
_ADDRESS = re.compile(r"[\w.!#$%&'*+/=?^`{|}~-]+@[\w.-]+", re.ASCII)
_NAMED_ADDRESS = re.compile(r'(?:"[^"]*"|[^<>,;@"])*<([^<>]*)>')
_SMTP_PORTS = {"smtp": 587, "smtps": 465, "smtp+plain": 25}


class Message(NamedTuple):
    schedule: str
    status: str  # `ok`, `alert`, `failed` or `test`.
    at: float
    text: str
    run_id: int | None = None
    report: Path | None = None
    zone: str = "UTC"  # That of its schedule.

    @property
    def subject(self) -> str:
        return f"Workbench: {self.schedule}" + {"alert": " needs attention", "failed": " failed"}.get(self.status, "")


class SendError(WorkbenchError):
    def __init__(self, cause: str, *, is_final: bool = False, wait_seconds: float = 0) -> None:
        super().__init__(cause)
        self.is_final, self.wait_seconds = is_final, wait_seconds


class Destination(msgspec.Struct):
    kind: Literal["folder", "email", "slack", "webhook"]
    address: str
    secret: str = ""  # What signs a webhook, or the mail server's password.
    recipients: list[str] = []
    sender: str = ""

    @property
    def shown(self) -> str:
        """The path of a webhook is often its password."""
        if self.kind in ("slack", "webhook"):
            return f"{(parts := urlsplit(self.address)).scheme}://{parts.netloc.rpartition('@')[2]}/…"
        return ", ".join(self.recipients) or self.address


def destination_at(
    address: str, *, to: str = "", sender: str = "", password: str = "", is_slack: bool = False
) -> Destination:
    """A folder, an `http(s)://` address or a mail server, as it was typed."""
    if not (address := address.strip()).isprintable() or not address:
        raise UsageError("Give a folder, the address of a webhook, or a mail server such as smtp://NAME@HOST.")
    is_web = address.lower().startswith(("http://", "https://"))
    if (to + sender).strip() and (is_web or "://" not in address):
        raise UsageError("Only a mail server, such as smtp://NAME@HOST, takes recipients and a sender.")
    if is_slack and not is_web:
        raise UsageError("Only a webhook can take Slack's format.")
    if "://" not in address:
        return _folder(address)
    try:
        if not (parts := urlsplit(address)).hostname or parts.port == 0 or " " in address:
            raise ValueError("it needs a host, and may hold no space")
    except ValueError as error:
        raise UsageError(f"That address cannot be used: {error}.") from None
    if is_web:
        is_slack = is_slack or parts.hostname in ("hooks.slack.com", "hooks.slack-gov.com")
        return Destination("slack" if is_slack else "webhook", address, new_signing_secret())
    if parts.scheme not in _SMTP_PORTS:
        raise UsageError(f'Nothing can be sent by "{parts.scheme}". Use https, http, {", ".join(_SMTP_PORTS)}.')
    if parts.password or (parts.username and parts.scheme == "smtp+plain"):
        raise UsageError("A password is given apart from the address, and is never sent without TLS.")
    to, sender = (_NAMED_ADDRESS.sub(r" \1 ", typed) for typed in (to, sender))
    recipients = [one for one in re.split(r"[\s,;]+", to) if one]
    sender = sender.strip() or next(filter(_ADDRESS.fullmatch, [unquote(parts.username or ""), *recipients]), "")
    for one in [*(recipients or [""]), sender]:
        if not _ADDRESS.fullmatch(one):
            raise UsageError(f'"{one}" is not an e-mail address.' if one else "Say to whom the mail goes.")
    if not password.isascii():
        raise UsageError("A mail server's password must be in ASCII.")
    return Destination("email", address, password, recipients, sender)


def new_signing_secret() -> str:
    return f"whsec_{b64encode(secrets.token_bytes(32)).decode()}"


def send(destination: Destination, message: Message, delivery_id: str) -> str:
    """Returns the receiver's answer. Every attempt carries the same id."""
    try:
        if (
            message.report
            and destination.kind in ("email", "webhook")
            and message.report.stat().st_size > MAX_REPORT_BYTES
        ):
            raise SendError(f"The report has over {MAX_REPORT_BYTES >> 20} MiB.", is_final=True)
        return {"folder": _save, "email": _mail}.get(destination.kind, _post)(destination, message, delivery_id)
    except smtplib.SMTPResponseException as error:
        said = error.smtp_error.decode(errors="replace") if isinstance(error.smtp_error, bytes) else error.smtp_error
        raise SendError(f"SMTP {error.smtp_code} {said}") from None
    except (OSError, ValueError) as error:
        raise SendError(str(error) or type(error).__name__) from None


def _folder(typed: str) -> Destination:
    if _ADDRESS.fullmatch(typed) and not re.search(r"[/\\]", typed):
        raise UsageError("For e-mail, give the mail server, such as smtp://NAME@HOST, and the recipients apart.")
    if not (path := Path(typed).expanduser().resolve()).is_dir():
        raise UsageError(f"There is no folder {path}. A webhook's address starts with https://.")
    if path.is_relative_to(workbench_home().resolve()):
        raise UsageError("Choose a folder outside Workbench's own.")
    return Destination("folder", str(path))


def _save(destination: Destination, message: Message, delivery_id: str) -> str:
    if not (folder := Path(destination.address)).is_dir():  # A share that is not mounted must not be made anew.
        raise SendError(f"There is no folder {folder}.")
    day = datetime.fromtimestamp(message.at, ZoneInfo(message.zone)).date()
    stem = f"{message.schedule}-{day}-{message.run_id or delivery_id}"
    with replacing(path := folder / f"{stem}{message.report.suffix if message.report else '.txt'}") as draft:
        draft.write_bytes(
            message.report.read_bytes() if message.report else f"{message.subject}\n\n{message.text}\n".encode()
        )
        draft.chmod(folder.stat().st_mode & 0o644)  # Whoever may read the folder is meant to read this.
    return f"Wrote {path.name}"


def _mail(destination: Destination, message: Message, delivery_id: str) -> str:
    mail = EmailMessage()
    mail["Subject"], mail["From"], mail["To"] = message.subject, destination.sender, destination.recipients
    mail["Date"], mail["Auto-Submitted"] = formatdate(message.at), "auto-generated"
    mail["Message-ID"] = f"<{delivery_id}@{destination.sender.rpartition('@')[2]}>"
    mail.set_content(message.text or "The report is attached.", cte="quoted-printable")
    if report := message.report:
        main, _, sub = _media_type(report).partition("/")
        mail.add_attachment(report.read_bytes(), maintype=main, subtype=sub, filename=report.name)
    parts, context = urlsplit(destination.address), ssl.create_default_context()
    host, port = str(parts.hostname), parts.port or _SMTP_PORTS[parts.scheme]
    with closing(
        smtplib.SMTP_SSL(host, port, "localhost", timeout=_TIMEOUT_SECONDS, context=context)
        if parts.scheme == "smtps"
        else smtplib.SMTP(host, port, "localhost", _TIMEOUT_SECONDS)
    ) as server:
        if parts.scheme == "smtp" and not is_loopback(host):
            server.starttls(context=context)
        if parts.username:
            server.login(unquote(parts.username), destination.secret)
        refused = server.send_message(mail)
        with suppress(OSError):  # It has been taken, and must not be sent again.
            server.quit()
    return "Sent" + f", but not to {', '.join(refused)}" * bool(refused)


def _post(destination: Destination, message: Message, delivery_id: str) -> str:
    import httpx2

    body = msgspec.json.encode(_for_slack(message) if destination.kind == "slack" else _as_event(message))
    now = datetime.now(UTC)
    headers = {"content-type": "application/json", "user-agent": f"workbench/{__version__}", "webhook-id": delivery_id}
    headers["webhook-timestamp"] = str(int(now.timestamp()))
    headers["webhook-signature"] = Webhook(destination.secret).sign(delivery_id, now, body)
    is_local = is_loopback(str(urlsplit(destination.address).hostname))
    try:
        with httpx2.stream(
            "POST", destination.address, content=body, headers=headers, timeout=_TIMEOUT_SECONDS, trust_env=not is_local
        ) as response:
            answer, wait = f"HTTP {response.status_code}", response.headers.get("retry-after", "")
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        raise SendError(f"{type(error).__name__}: {error}") from None
    if not response.is_success:
        seconds = min(float(wait), 86400) if wait.isdecimal() else 0
        raise SendError(answer, is_final=response.status_code == 410, wait_seconds=seconds)
    return answer


def _for_slack(message: Message) -> dict[str, object]:
    """Its incoming webhooks take no files. With these three signs escaped, no text is a mention or a link."""
    text = escape(f"{message.subject}\n{message.text}"[:_SLACK_CHARACTERS], quote=False)
    return {"text": text, "mrkdwn": False, "unfurl_links": False, "unfurl_media": False}


def _as_event(message: Message) -> dict[str, object]:
    report = message.report and {
        "name": message.report.name, "media_type": _media_type(message.report), "base64": message.report.read_bytes(),
    }  # fmt: skip
    data = {"schedule": message.schedule, "run_id": message.run_id, "text": message.text, "report": report}
    return {"type": f"run.{message.status}", "timestamp": datetime.fromtimestamp(message.at, UTC), "data": data}


def _media_type(path: Path) -> str:
    return mimetypes.guess_type(path)[0] or "application/octet-stream"
