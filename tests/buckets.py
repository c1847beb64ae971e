"""A real S3-compatible server, SeaweedFS, on loopback."""

import json
import os
import subprocess
from contextlib import contextmanager, suppress

from loopback import free_ports, until

BUCKET = "workbench"
_KEY, _SECRET = "only-for-tests", "not-a-secret"


@contextmanager
def serving_s3(weed, folder):
    """Yields the variables under which the AWS libraries reach it, and nothing else."""
    import botocore.session
    from botocore.config import Config
    from botocore.exceptions import BotoCoreError, ClientError

    names = [f"-{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    identity = {"name": "tests", "credentials": [{"accessKey": _KEY, "secretKey": _SECRET}], "actions": ["Admin"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    command = [
        weed, "server", f"-dir={folder}", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false",
        "-master.peers=none", "-master.volumeSizeLimitMB=256", "-volume.max=64", "-s3", "-s3.config=s3.json",
        "-s3.port.iceberg=0", "-s3.localSocket=s3.sock", "-filer.localSocket=filer.sock",
        *(f"{name}={port}" for name, port in ports.items()),
    ]  # fmt: skip
    variables = {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{ports['-s3.port']}",
        "AWS_ACCESS_KEY_ID": _KEY,
        "AWS_SECRET_ACCESS_KEY": _SECRET,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "NO_PROXY": "127.0.0.1",
        "no_proxy": "127.0.0.1",
    }
    environment = {"PATH": os.environ["PATH"], "HOME": str(folder), "AWS_EC2_METADATA_DISABLED": "true"}
    client = botocore.session.get_session().create_client(
        "s3", "us-east-1", endpoint_url=variables["AWS_ENDPOINT_URL"], aws_access_key_id=_KEY,
        aws_secret_access_key=_SECRET, config=Config(retries={"max_attempts": 0}, proxies={}, defaults_mode="legacy"),
    )  # fmt: skip

    def is_ready():
        assert server.poll() is None, (folder / "log").read_text()
        with suppress(BotoCoreError, ClientError):
            client.create_bucket(Bucket=BUCKET)
        with suppress(BotoCoreError, ClientError):
            return client.put_object(Bucket=BUCKET, Key="ready", Body=b"yes")

    with (
        (folder / "log").open("wb") as log,
        subprocess.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log) as server,
    ):
        try:
            until(is_ready)
            yield variables
        finally:
            server.kill()
