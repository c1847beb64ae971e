"""Run whole processes in a bare environment, and measure their time and memory."""

import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil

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

    def __post_init__(self) -> None:
        homes = {"HOME": str(self.home), "WORKBENCH_HOME": str(self.home / "workbench")}
        self.environment = {"PATH": "/usr/bin:/bin", "TZ": "UTC"} | homes | _QUIET

    def output(self) -> str:
        command = _WITHOUT_NETWORK + self.arguments
        return subprocess.run(
            command, env=self.environment, cwd=self.home, capture_output=True, text=True, check=True
        ).stdout

    def seconds(self) -> float:
        started = time.perf_counter()
        self.output()
        return time.perf_counter() - started

    def peak_megabytes(self) -> float:
        """The largest sum of resident memory over the process and its children. Sampling slows the run."""
        command, peak = _WITHOUT_NETWORK + self.arguments, 0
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


def verdict(figures: dict[str, float], targets: dict[str, float]) -> int:
    """Print each figure beside the most that it may be, and return the exit status."""
    print("\n| Figure | Measured | Target | |\n|---|--:|--:|---|")
    for name, value in figures.items():
        print(f"| {name} | {value:.4g} | {targets[name]:.4g} | {'met' if value <= targets[name] else 'missed'} |")
    return int(any(value > targets[name] for name, value in figures.items()))
