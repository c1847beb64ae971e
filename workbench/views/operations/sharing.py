"""The panels of the login and of viewers' links."""

from functools import partial

import pyotp
import segno

from workbench.access.login import MIN_PASSWORD
from workbench.addresses import public_url
from workbench.config import load_config
from workbench.errors import UsageError
from workbench.files import workbench_home
from workbench.views.buttons import Button, button
from workbench.views.forms import Field, Form, Row, Values, number_in, records, shown_once, with_forms
from workbench.views.operations.page import OperationsPage
from workbench.views.panel import Content, Panel, message
from workbench.views.query_page import Tabs

_PRESENT = Field("present", "Present password", kind="password")


class Sharing:
    def __init__(self, page: OperationsPage) -> None:
        self._page, self._login = page, page.login
        self._offered: pyotp.TOTP | None = None

    def password(self, title: str, *, tab: Tabs = None) -> Panel:
        def take(values: Values) -> str:
            if values["new"] != values["again"]:
                raise UsageError("The two differ. Nothing was changed.")
            self._login.confirm(values["present"])
            self._login.set_password(values["new"])
            return "The password is set, and every session has ended. Reload this page, and log in."

        def build() -> Content:
            new = Field("new", "New password", hint=f"{MIN_PASSWORD} characters or more", kind="password")
            fields = [*[_PRESENT] * self._login.has_password(), new, Field("again", "Once more", kind="password")]
            return with_forms(None, Form("Set the password", fields, take))

        return self._page.panel(title, build, "half", tab)

    def second_factor(self, title: str, *, tab: Tabs = None) -> Panel:
        def offer(values: Values) -> str:
            self._login.confirm(values["present"])
            self._offered = self._login.new_totp()
            return ""

        def enable(offered: pyotp.TOTP, values: Values) -> Content:
            codes, self._offered = self._login.enable_totp(offered, values["code"]), None
            said = "It is on. Keep these recovery codes, which each work once. Then reload this page, and log in."
            return shown_once(said, "\n".join(codes))

        def disable(values: Values) -> str:
            self._login.confirm(values["present"])
            self._login.disable_totp()
            return "The second factor is off."

        def build() -> Content:
            if not self._login.has_password():
                return message("Set a password first.")
            if totp := self._offered:
                picture = segno.make(totp.provisioning_uri()).svg_inline(scale=4, light="#fff", title="QR code")
                scan = shown_once("Scan this with an authenticator, or type in the key.", totp.secret, picture)
                return with_forms(scan, Form("Turn it on", [Field("code", "Its present code")], partial(enable, totp)))
            form = (
                Form("Turn it off", [_PRESENT], disable)
                if self._login.has_totp()
                else Form("Set it up", [_PRESENT], offer)
            )
            return with_forms(message(self._login.described()), form)

        return self._page.panel(title, build, "half", tab)

    def links(self, title: str, *, tab: Tabs = None) -> Panel:
        links = self._page.links

        def take(values: Values) -> Content:
            path = links.add(
                values["name"], number_in(values, "days", "The days"), shows_text=bool(values["with_text"])
            )
            address = load_config(workbench_home()).dashboard.url
            said = (
                "Pass this on. It is not shown again."
                + " Its start is a guess: set the shared address under Settings." * (not address)
            )
            return shown_once(said, public_url(address) + path)

        def buttons(row: Row) -> list[Button]:
            return [
                button(
                    "Revoke",
                    partial(links.revoke, row["name"]),
                    row["name"],
                    question=f"End the link of {row['name']}?",
                )
            ]

        fields = [Field("name", "For whom"), Field("days", "Days until it expires", "30")]
        fields += [Field("with_text", "Show messages, titles and memory too, and not only figures", kind="checkbox")]

        def build() -> Content:
            table = records(links.listed(), self._page.history.zone, "There are none yet.", buttons)
            return with_forms(table, Form("Make a link", fields, take))

        return self._page.panel(title, build, "full", tab)
