"""Every test runs in a scratch home, so that none reads the real agents' folders."""

import gc
import json
import lzma
import os
import shutil
import signal
import subprocess
import sys
import tarfile
from dataclasses import dataclass
from pathlib import Path

import nbformat
import pytest
import stand_ins
from buckets import BUCKET, serving_s3
from hypothesis import HealthCheck, settings

import workbench
from workbench import cli
from workbench.tables.engine import duckdb

PROJECT = Path(__file__).parent.parent
AGENT_VARIABLES = (
    "AGENTSVIEW_", "APPDATA", "CLAUDE_CONFIG_DIR", "CLINE_DIR", "CODEX_HOME", "COPILOT_HOME", "GEMINI_CLI_HOME",
    "HERMES_HOME", "JUPYTER_", "KILO_DB", "LCM_", "LOCALAPPDATA", "OPENCODE_DB", "PI_CODING_", "QWEN_", "STORAGE_PATH",
    "TOKENSAVE_", "TOTAL_RECALL_", "TRACEDECAY_", "VIBE_HOME", "WORKBENCH_BACKUP_", "WORKBENCH_SCOPE",
    "WORKBENCH_TOKEN", "WORKBENCH_URL", "XDG_",
)  # fmt: skip
LONGEST = ("dashboard", "every_reader", "notebooks", "push", "sharing", "sync_invariance", "team")

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's background job ignores Ctrl-C, which tests send.


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"A test may not skip in CI: {report.longrepr}"
    return report


def pytest_collection_modifyitems(items):
    """The longest files go first, so that no worker is left alone with one at the end."""
    items.sort(key=lambda item: item.path.stem.removeprefix("test_") not in LONGEST)
    gc.freeze()  # Or each full collection of garbage would walk all that has been imported.
    gc.set_threshold(50_000)


def rounds(in_ci):
    """How often a slow random test is repeated: a quarter as often outside CI."""
    return in_ci if os.environ.get("CI") else in_ci // 4


def enter_home(monkeypatch, folder):
    home = folder / "home"
    home.mkdir(parents=True, exist_ok=True)
    for name in [name for name in os.environ if name.startswith(AGENT_VARIABLES)]:
        monkeypatch.delenv(name, raising=False)
    monkeypatch.chdir(folder)  # A project's stores are looked for from the working directory up.
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("PYTHON_KEYRING_BACKEND", "keyring.backends.fail.Keyring")  # Never the real one.
    monkeypatch.setenv("USERPROFILE", str(home))
    monkeypatch.setenv("WORKBENCH_HOME", str(folder / "workbench"))
    return home


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    return enter_home(monkeypatch, tmp_path)


@pytest.fixture(autouse=True)
def one_thread(request, monkeypatch):
    """On a few rows, DuckDB's other threads add a fifth to the time. Other processes keep theirs."""
    if not request.node.get_closest_marker("all_threads"):
        connect = duckdb.connect
        monkeypatch.setattr(duckdb, "connect", lambda *path, config=(): connect(*path, config=dict(config, threads=1)))


@pytest.fixture
def configure(tmp_path):
    def write(text):
        (tmp_path / "workbench").mkdir(exist_ok=True)
        (tmp_path / "workbench/config.toml").write_text(text, encoding="utf-8")

    return write


@dataclass
class Ran:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def run(capsys):
    def command(*arguments):
        capsys.readouterr()
        return Ran(cli.run([str(argument) for argument in arguments]), *capsys.readouterr())

    return command


def sample(name):
    """A file or folder that another tool wrote. Only this leads to one, so a test skips wherever they are absent."""
    if not (path := PROJECT.parent / "shared/samples" / name).exists():
        pytest.skip(f"../shared/samples/{name} is absent")
    return path


def recorded(name):
    """What that tool itself answered."""
    return json.loads(sample(name).read_bytes())


def unpack_sample(name, folder):
    with tarfile.open(sample(name)) as archive:
        archive.extractall(folder, filter="fully_trusted")
    return folder


@pytest.fixture(scope="session")
def samples(tmp_path_factory):
    """Real transcripts."""
    return unpack_sample("transcripts/home.tar.xz", tmp_path_factory.mktemp("samples"))


@pytest.fixture
def sample_store(tmp_path):
    """Unpack a folder of sample stores."""

    def unpack(name, target=None):
        source, target = sample(name), target or tmp_path / "samples" / name
        for path in source.rglob("*"):
            if path.is_file() and not path.name.endswith(".tar.xz") and (path.suffix == ".xz" or path.parent != source):
                copy = target / str(path.relative_to(source)).removesuffix(".xz")
                copy.parent.mkdir(parents=True, exist_ok=True)
                copy.write_bytes(lzma.decompress(path.read_bytes()) if path.suffix == ".xz" else path.read_bytes())
        return target

    return unpack


@pytest.fixture
def recall(tmp_path):
    """Stores that Total Recall wrote, with its own results."""
    return unpack_sample("total-recall/total-recall-samples.tar.xz", tmp_path) / "total-recall-samples"


def contents(folder):
    """Every file under a folder, with its bytes."""
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="session")
def chromium():
    if path := shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome"):
        return path
    pytest.skip("Chromium is not installed")


def program(name):
    """A server that .ci/run installs, or your own."""
    if path := shutil.which(name, path=PROJECT / ".venv/services/bin") or shutil.which(name):
        return path
    pytest.skip(f"{name} is not installed")


@pytest.fixture(scope="session")
def s3_server(tmp_path_factory):
    with serving_s3(program("weed"), tmp_path_factory.mktemp("s3")) as variables:
        yield variables


@pytest.fixture
def bucket(s3_server, monkeypatch):
    """An address in a real S3-compatible store on loopback, and the variables by which it is reached."""
    for name in [name for name in os.environ if name.startswith(("AWS_", "FSSPEC_"))]:
        monkeypatch.delenv(name)
    for name, value in s3_server.items():
        monkeypatch.setenv(name, value)
    return f"s3://{BUCKET}/{os.urandom(4).hex()}"


@pytest.fixture
def provider(request, configure, monkeypatch):
    """A stand-in that is set up for chat: OpenAI's, unless a test names another."""
    with stand_ins.standing_in(getattr(request, "param", stand_ins.OpenAI)()) as standing:
        monkeypatch.setenv("STAND_IN_KEY", stand_ins.KEY)
        monkeypatch.setattr("workbench.models.providers.APIS", {"127.0.0.1": standing.api})
        configure(standing.config)
        yield standing


@pytest.fixture
def minilm(tmp_path):
    from real_models import with_minilm

    with_minilm(tmp_path / "workbench")


@pytest.fixture
def rows(home):
    """Write some transcripts, sync, and return the rows of a query."""

    def query(sql, *transcripts):
        for transcript in transcripts:
            transcript.write(home)
        return workbench.open(tz="UTC").sql(sql).rows()

    return query


def make_corpus(home, megabytes, seed):
    """Returns the corpus's true totals."""
    generator = [sys.executable, PROJECT / "benchmarks/make_corpus.py", home, f"--mb={megabytes}", f"--seed={seed}"]
    subprocess.run(generator, check=True)
    return json.loads((home / "truth.json").read_text())


def notebook_page(name, *stores, **parameters):
    """Run a shipped notebook's cells in this process, on these stores or on the home, and return its page."""
    names = {}
    for index, cell in enumerate(nbformat.read(PROJECT / f"notebooks/{name}.ipynb", 4).cells):
        if cell.cell_type == "code":
            exec(cell.source.replace("open(demo=demo)", f"open(stores={list(map(str, stores))}, tz='UTC')"), names)
            names |= {} if index else parameters
    return names["page"]
