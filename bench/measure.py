"""What every workload uses: clocks, sizes and the rows of results."""
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from statistics import median


@dataclass(frozen=True)
class Row:
    name: str
    value: float
    unit: str
    note: str = ""


@dataclass(frozen=True)
class Sizes:
    trials: int = 9
    array_tasks: int = 1000
    array_seconds: float = 15
    rounds: int = 5
    container_tasks: int = 20
    container_rounds: int = 3
    backlog_jobs: int = 10_000
    listings: int = 5
    crash_jobs: int = 200
    idle_seconds: float = 20
    printed_bytes: int = 10**9
    commit_seconds: int = 5
    object_bytes: int = 2 << 30
    transfers: int = 3
    bucket_files: int = 10**6
    sent_bytes: int = 1 << 30


QUICK = Sizes(trials=3, array_tasks=40, array_seconds=4, backlog_jobs=200, listings=3, crash_jobs=50,
              idle_seconds=1, printed_bytes=10**7, commit_seconds=1, rounds=1, container_tasks=6, container_rounds=1,
              object_bytes=64 << 20, transfers=1, bucket_files=10_000, sent_bytes=64 << 20)


def run(*command: str, stdin: str = "") -> str:
    return subprocess.run(command, input=stdin, stdout=subprocess.PIPE, text=True, check=True).stdout


def quietly(*command: str, stdin: str = "") -> None:
    done = subprocess.run(command, input=stdin, capture_output=True, text=True)
    if done.returncode:
        raise OSError(f"{' '.join(command)}: {done.stderr}")


def timed(action: Callable[[], object]) -> float:
    start = time.monotonic()
    action()
    return time.monotonic() - start


def wait(holds: Callable[[], object], poll: float, limit: float = 120) -> None:
    end = time.monotonic() + limit
    while not holds():
        if time.monotonic() > end:
            raise TimeoutError(f"still waiting after {limit} s")
        time.sleep(poll)


@contextmanager
def repeating(*actions: Callable[[], object]) -> Iterator[None]:
    """Runs each action again and again, in a thread of its own, for as long as the block lasts."""
    stop = threading.Event()

    def repeat(action: Callable[[], object]) -> None:
        while not stop.is_set():
            action()

    with ThreadPoolExecutor(len(actions)) as threads:
        running = [threads.submit(repeat, action) for action in actions]
        try:
            yield
        finally:
            stop.set()
        for thread in running:
            thread.result()


def median_ms(name: str, seconds: list[float]) -> Row:
    ms = [s * 1000 for s in seconds]
    return Row(name, median(ms), "ms", f"median of {len(ms)}, {min(ms):.1f} to {max(ms):.1f}")
