"""`workbench login …` and `link …`."""

import sys
from argparse import Namespace

from workbench.access.links import Links
from workbench.access.login import Login
from workbench.addresses import public_url
from workbench.cli.operations.common import show, tell
from workbench.cli.output import ask_secret, warn
from workbench.config import load_config
from workbench.errors import UsageError
from workbench.files import workbench_home


def login_password(options: Namespace) -> None:
    password = ask_secret("New password")
    if sys.stdin.isatty() and ask_secret("Once more") != password:
        raise UsageError("The two differ. Nothing was changed.")
    Login(workbench_home()).set_password(password)
    tell(options, {"has_password": True}, "The password is set, and every session has ended.")


def login_totp(options: Namespace) -> None:
    import segno

    login = Login(workbench_home())
    if options.off:
        login.disable_totp()
        tell(options, {"has_totp": False}, "The second factor is off.")
        return
    totp = login.new_totp()
    segno.make(totp.provisioning_uri()).terminal(sys.stderr, compact=True)
    warn(f"Scan this with an authenticator, or type in the key {totp.secret}")
    print("Its present code: ", end="", file=sys.stderr, flush=True)
    codes = login.enable_totp(totp, sys.stdin.readline())
    said = "The second factor is on. Each of these stands in for a code once. They are not shown again."
    tell(options, {"recovery_codes": codes}, said, *codes)


def login_off(options: Namespace) -> None:
    Login(workbench_home()).turn_off()
    tell(options, {"has_password": False}, "The password, the second factor and every link are gone.")


def login_status(options: Namespace) -> None:
    login = Login(workbench_home())
    state = {
        "has_password": login.has_password(),
        "has_totp": login.has_totp(),
        "recovery_codes": login.recovery_codes_left(),
    }
    tell(options, state, login.described())


def link_add(options: Namespace) -> None:
    address = load_config(workbench_home()).dashboard.url
    url = public_url(address) + Links(workbench_home()).add(options.name, options.days, shows_text=options.with_text)
    if not address:
        warn("Put the address at which colleagues reach the dashboard in front, or set `url` under [dashboard].")
    tell(options, {"name": options.name, "url": url}, url)


def link_list(options: Namespace) -> None:
    show(options, Links(workbench_home()).listed(), "There are no links.", "name status shows expires_at")


def link_revoke(options: Namespace) -> None:
    Links(workbench_home()).revoke(options.name)
    tell(options, {"revoked": options.name}, f"Revoked {options.name}.")
