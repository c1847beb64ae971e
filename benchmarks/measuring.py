"""Run whole processes in a bare environment, and measure their time and memory."""

import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

import psutil
from figures import Figure

WORKBENCH = str(Path(sys.executable).with_name("workbench"))

# Left alone, the other tools fetch prices and send telemetry.
_QUIET = {
    "AGENTSVIEW_TELEMETRY_ENABLED": "0",
    "AGENTSVIEW_DISABLE_UPDATE_CHECK": "1",
    "AGENTSVIEW_NO_DAEMON": "1",
    "DO_NOT_TRACK": "1",
    "TOKSCALE_PRICING_CACHE_ONLY": "1",
}
_WITHOUT_NETWORK = ["unshare", "--map-root-user", "--net"]


@dataclass
class Command:
    arguments: list[str]
    home: Path
    environment: dict[str, str] = field(init=False)
    isolation: list[str] = field(default_factory=lambda: _WITHOUT_NETWORK)
    stdin: str | None = None

    def __post_init__(self) -> None:
        homes = {"HOME": str(self.home), "WORKBENCH_HOME": str(self.home / "workbench")}
        self.environment = {"PATH": "/usr/bin:/bin", "TZ": "UTC"} | homes | _QUIET

    def output(self) -> str:
        command = self.isolation + self.arguments
        return subprocess.run(
            command, input=self.stdin, env=self.environment, cwd=self.home, capture_output=True, text=True, check=True
        ).stdout

    def seconds(self) -> float:
        return seconds(self.output)

    def seconds_and_megabytes(self) -> tuple[float, float]:
        started, peak = time.perf_counter(), self.peak_megabytes()
        return time.perf_counter() - started, peak

    def figure(self, name: str) -> Figure:
        """Of one run."""
        taken, peak = self.seconds_and_megabytes()
        return Figure(name, taken, "s", None, f"{peak:,.0f} MB")

    @contextmanager
    def serving(self) -> Iterator[list[str]]:
        """Run a server with only a loopback of its own. Yields the `isolation` of a command that is to reach it."""
        command = [*self.isolation, "sh", "-c", '/usr/sbin/ip link set lo up && exec "$@"', "sh", *self.arguments]
        server = subprocess.Popen(command, env=self.environment, cwd=self.home, stdout=subprocess.DEVNULL)
        try:
            yield ["nsenter", f"--target={server.pid}", "--user", "--net", "--preserve-credentials"]
        finally:
            server.terminate()
            server.wait()

    def peak_megabytes(self) -> float:
        """The largest sum of resident memory over the process and its children. Sampling slows the run."""
        command, peak = self.isolation + self.arguments, 0
        process = psutil.Popen(
            command, env=self.environment, cwd=self.home, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, sum(one.memory_info().rss for one in [process, *process.children(recursive=True)]))
            time.sleep(0.01)
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, command)
        return peak / 1e6


def race(commands: dict[str, Command], rounds: int, before: Callable[[], None] = lambda: None) -> dict[str, float]:
    """Median seconds. The commands take turns, so that a slow minute of the machine hits them all."""
    times: dict[str, list[float]] = {name: [] for name in commands}
    for _ in range(rounds):
        before()
        for name, command in commands.items():
            times[name].append(command.seconds())
    return {name: median(taken) for name, taken in times.items()}


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def size_of(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
