"""Run jobs in worker processes.

These are plain subprocesses. `multiprocessing` would either fork a process that has threads, or import
the user's script again, and its workers outlive a killed parent.
"""

import pickle
import subprocess
from collections import deque
from collections.abc import Callable, Iterator
from queue import SimpleQueue
from threading import Thread

from workbench.archive.jobs import Job, Outcome
from workbench.errors import WorkbenchError
from workbench.processes import python_command


def run_in_parallel(jobs: list[Job], count: int, meanwhile: Callable[[], None]) -> Iterator[tuple[Job, Outcome]]:
    """Yield each job with its outcome as it ends. `meanwhile` runs here once the workers are busy."""
    waiting = deque(jobs)
    answers: SimpleQueue[tuple[Job, Outcome | Exception]] = SimpleQueue()
    command = python_command("workbench.archive.jobs:serve")
    pipe = subprocess.PIPE
    # Away from the terminal, so that Ctrl-C does not reach one that is still starting.
    workers = [subprocess.Popen(command, stdin=pipe, stdout=pipe, start_new_session=True) for _ in range(count)]

    def supply(worker: subprocess.Popen[bytes]) -> None:
        assert worker.stdin
        assert worker.stdout
        try:
            with worker:
                while True:
                    job = waiting.popleft()
                    pickle.dump(job, worker.stdin)
                    worker.stdin.flush()
                    answers.put((job, pickle.load(worker.stdout)))
        except IndexError:
            return
        except (OSError, EOFError, pickle.UnpicklingError):
            answers.put(
                (job, WorkbenchError("A process that was reading transcripts died. Nothing is lost: try again."))
            )

    try:
        for worker in workers:
            Thread(target=supply, args=[worker], daemon=True).start()
        meanwhile()
        for _ in jobs:
            job, answer = answers.get()
            if isinstance(answer, Exception):
                raise answer
            yield job, answer
    finally:
        waiting.clear()
        for worker in workers:
            worker.kill()
