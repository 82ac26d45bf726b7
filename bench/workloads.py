"""One task, a backlog and a crash, which every system runs."""
import json
import os
import signal
import time
from collections.abc import Callable, Iterator
from functools import partial

from . import processes
from .measure import Row, Sizes, median_ms, quietly, run, timed, wait
from .systems import CLIENTS, Candor, Slurm, System


def staggered(trial: Callable[[str], object], prefix: str, count: int) -> list[float]:
    """Trial i first waits i/count seconds, so as not to lock step with a scheduler's tick."""
    seconds = []
    for i in range(count):
        time.sleep(i / count)
        seconds.append(timed(partial(trial, f"{prefix}{i}")))
    return seconds


def latency(system: System, sizes: Sizes) -> Iterator[Row]:
    def polled(name: str) -> None:
        system.submit(name)
        wait(lambda: system.finished(name), 0.005)

    def by_command(*command: str, stdin: str = "") -> Row:
        return median_ms("W1-cli", [timed(lambda: quietly(*command, stdin=stdin)) for _ in range(sizes.trials)])

    polled("warm")
    yield median_ms("W1", staggered(polled, "one", sizes.trials))
    if isinstance(system, Slurm):
        yield by_command("srun", "-Q", "true")
    if isinstance(system, Candor):
        yield by_command("candor", "submit", "--wait", "-", stdin=json.dumps(system.job()))
        yield median_ms("W1-wait", staggered(partial(long_polled, system), "waited", sizes.trials))


def long_polled(candor: Candor, name: str) -> None:
    candor.submit(name)
    if not candor.finished(name, timeout="60s"):
        raise TimeoutError(f"{name} has not finished")


def names(prefix: str, count: int) -> list[str]:
    return [f"{prefix}{i}" for i in range(count)]


def backlog(system: System, sizes: Sizes) -> Iterator[Row]:
    jobs, before = sizes.backlog_jobs, processes.own_cpu_seconds()
    took = timed(lambda: system.submit_all(names("held", jobs), hold=True))
    share = (processes.own_cpu_seconds() - before) / took
    yield Row("W4", jobs / took, "jobs/s", f"{jobs} jobs, from {CLIENTS} clients that use {share:.0%} of a core")
    wait(system.settled, 0.5)
    if (seen := system.listed()) != jobs:
        raise RuntimeError(f"{seen} of {jobs} jobs listed")
    yield median_ms("W5", [timed(system.listed) for _ in range(sizes.listings)])
    if isinstance(system, Candor):
        yield median_ms("W5-squeue", [timed(lambda: run("candor", "squeue")) for _ in range(sizes.listings)])
    daemons = processes.daemons()
    yield Row("W6", processes.memory_mib(daemons, "VmRSS"), "MiB", f"{len(daemons)} processes")
    yield Row("W6-pss", processes.memory_mib(daemons, "Pss", "smaps_rollup"), "MiB")
    yield Row("W6-controller", processes.memory_mib([system.controller()], "RssAnon"), "MiB")


def crash(system: System, sizes: Sizes) -> Iterator[Row]:
    pid = system.controller()
    system.submit_all(names("held", sizes.crash_jobs), hold=True)
    os.kill(pid, signal.SIGKILL)
    wait(lambda: pid not in processes.daemons(), 0.01)
    system.start_controller()
    wait(system.settled, 0.2)
    yield Row("W7", system.listed(), "jobs", f"of {sizes.crash_jobs} acknowledged")
