"""Logging in and out, and viewers' links."""

import re
from asyncio import to_thread

from jupyter_server.auth.decorator import allow_unauthenticated

from workbench.access.credentials import Level
from workbench.access.links import MAX_DAYS
from workbench.access.login import SESSION_DAYS, TooManyAttemptsError
from workbench.errors import RefusedError
from workbench.server.handler import Handler, Refusal
from workbench.server.identity import remember


class LoginHandler(Handler):
    @allow_unauthenticated
    def get(self) -> None:
        self._form(None)

    @allow_unauthenticated
    async def post(self) -> None:
        password, code = (self.get_body_argument(name, "", strip=False) for name in ("password", "code"))
        address = str(self.request.remote_ip)
        try:
            secret = await to_thread(self.gate.login.log_in, password, code, address)
        except RefusedError as error:
            is_limited = isinstance(error, TooManyAttemptsError)
            if not is_limited:
                self.operations.log.write("warning", "login", f"A login from {address} was refused.")
            self.set_status(429 if is_limited else 401)
            self._form(str(error))
            return
        self.operations.log.write("info", "login", f"The owner logged in from {address}.")
        remember(self, secret, SESSION_DAYS)
        wanted = self.get_query_argument("next", "")
        self.redirect(wanted if re.fullmatch(r"/[\w-]*(\?[!-~]*)?", wanted, re.ASCII) else "/", status=303)

    def _form(self, message: str | None) -> None:
        if not self.gate.login.has_password():
            if self.gate.wants_password():
                raise Refusal(403, "This shared dashboard has no password. Set one with `workbench login password`.")
            raise Refusal(403, "Open the link that Workbench printed in the terminal. It holds the token.")
        self.show(message=message, xsrf=self.xsrf_token.decode(), has_totp=self.gate.login.has_totp())


class LogoutHandler(Handler):
    @allow_unauthenticated
    def post(self) -> None:
        if self.current_user:
            self.gate.log_out(self.current_user)
        self.clear_cookie(self.settings["session_cookie"])
        self.redirect("/login", status=303)


class LinkHandler(Handler):
    @allow_unauthenticated
    def get(self, secret: str) -> None:
        """The secret moves into a cookie, so that it does not travel on in a copied address."""
        if not self.gate.links.level_of(secret):
            raise Refusal(403, "This link has expired or was revoked. Ask for a new one.")
        if self.current_user and self.current_user.level == Level.OWNER:
            self.show(message="This link works. You stay logged in as the owner: a private window shows what it opens.")
            return
        remember(self, secret, MAX_DAYS)
        self.redirect("/")
