"""`workbench destination …`, `delivery …` and `hook …`."""

from argparse import Namespace
from urllib.parse import urlsplit

from workbench.addresses import public_url
from workbench.api.rows import Row
from workbench.automation.deliveries import outcome_of
from workbench.automation.senders import destination_at
from workbench.cli.operations.common import local, opened, show, tell
from workbench.cli.output import ask_secret


def destination_add(options: Namespace) -> None:
    operations = opened(options)[1]
    address = ask_secret("Address") if options.address == "-" else options.address
    given = {"to": ",".join(options.to), "sender": options.sender, "is_slack": options.slack}
    destination = destination_at(address, **given)
    if destination.kind == "email" and urlsplit(address).username:
        destination = destination_at(address, password=ask_secret("The mail server's password"), **given)
    operations.deliveries.add_destination(options.name, destination, replace=options.replace)
    secret = destination.secret if destination.kind == "webhook" else None
    lines = [f"Added {options.name}. Try it with `workbench destination test {options.name}`."]
    lines += [f"Its receiver checks signatures with this secret, which is not shown again: {secret}"] * bool(secret)
    tell(options, {"name": options.name, "kind": destination.kind, "secret": secret}, *lines)


def destination_list(options: Namespace) -> None:
    show(options, opened(options)[1].deliveries.destinations(), "There are no destinations.", "name kind target")


def destination_remove(options: Namespace) -> None:
    opened(options)[1].deliveries.remove_destination(options.name)
    tell(options, {"removed": options.name}, f"Removed {options.name}.")


def destination_test(options: Namespace) -> int:
    return _sent(options, opened(options)[1].deliveries.test(options.name))


def delivery_list(options: Namespace) -> None:
    rows, lines = opened(options)[1].deliveries.listed(options.limit), []
    for row in rows:
        again = f", again at {local(options, row['next_at']):%Y-%m-%d %H:%M:%S}" if row["next_at"] else ""
        lines.append(f"{row['delivery_id']}  {row['schedule']} to {row['destination']}: {row['status']}{again}")
        lines += [f"  {local(options, one['at']):%Y-%m-%d %H:%M:%S}  {one['outcome']}" for one in row["attempts"]]
    tell(options, {"rows": rows}, *lines or ["Nothing has been sent."])


def delivery_retry(options: Namespace) -> int:
    return _sent(options, opened(options)[1].deliveries.retry(options.id))


def hook_add(options: Namespace) -> None:
    history, operations = opened(options)
    secret = operations.hooks.add(options.name, options.schedule, options.auth)
    url = f"{public_url(history.config.dashboard.url)}/api/hooks/{options.name}"
    use = "as a bearer token" if options.auth == "bearer" else "to sign the body, as Standard Webhooks or GitHub do"
    tell(options, {"url": url, "secret": secret}, f"POST to {url}", f"Use this {use}. It is not shown again: {secret}")


def hook_list(options: Namespace) -> None:
    show(options, opened(options)[1].hooks.listed(), "There are no hooks.", "name path schedule auth")


def hook_remove(options: Namespace) -> None:
    opened(options)[1].hooks.remove(options.name)
    tell(options, {"removed": options.name}, f"Removed {options.name}.")


def _sent(options: Namespace, delivery: Row) -> int:
    tell(options, delivery, outcome_of(delivery))
    return int(delivery["status"] != "delivered")
