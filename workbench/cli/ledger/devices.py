"""`workbench ledger device …`."""

from argparse import Namespace

from msgspec.structs import asdict

from workbench.cli.ledger.opening import open_ledger, report, tabled
from workbench.ledger.transfer import Devices
from workbench.ledger.transfer.devices import Device


def init(options: Namespace) -> int:
    own = Devices(open_ledger(options)).own(options.label)
    command = (
        f"workbench ledger device approve --public-key {own.public_key} --x25519-public-key {own.x25519_public_key}"
    )
    return report(
        options, asdict(own), [f"This is {own.label} ({own.device_id}). To approve it on another, run:", command]
    )


def listed(options: Namespace) -> int:
    rows = Devices(open_ledger(options)).rows()
    lines = tabled(rows, ["device_id", "label", "status", "is_this_device"], "There are none.")
    return report(options, {"rows": rows}, lines, [*Device.__struct_fields__, "status", "is_this_device"])


def approve(options: Namespace) -> int:
    device = Devices(open_ledger(options)).approve(
        options.id, public_key=options.public_key, x25519_public_key=options.x25519_public_key, label=options.label
    )
    return report(options, asdict(device), [f"Approved {device.device_id}. It can open the next backup or push."])


def revoke(options: Namespace) -> int:
    device = Devices(open_ledger(options)).revoke(options.id)
    said = f"Revoked {device.device_id}. It can still open earlier backups. Change any passphrase that it knew."
    return report(options, asdict(device), [said])
