"""Memory and CPU time of the processes in a rig, read from /proc."""
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path


def daemons() -> list[int]:
    """In a rig's own process list, all but the rig and this program belong to the system under test."""
    pids = (int(entry) for entry in os.listdir("/proc") if entry.isdigit())
    return [pid for pid in pids if pid not in (1, os.getpid())]


def read(pid: int, file: str) -> str:
    """Empty if the process has ended, as Postgres's workers do at any time."""
    with suppress(FileNotFoundError, ProcessLookupError):
        return Path(f"/proc/{pid}/{file}").read_text()
    return ""


def memory_mib(pids: Iterable[int], field: str, file: str = "status") -> float:
    lines = (line for pid in pids for line in read(pid, file).splitlines())
    return sum(int(line.split()[1]) for line in lines if line.startswith(field + ":")) / 1024


def cpu_seconds(pids: Iterable[int]) -> float:
    """User and system time, with that of the children that have ended."""
    ticks = (int(n) for pid in pids for n in read(pid, "stat").rpartition(")")[2].split()[11:15])
    return sum(ticks) / os.sysconf("SC_CLK_TCK")


def own_cpu_seconds() -> float:
    """What this program and the commands that it has run have used."""
    return cpu_seconds([os.getpid()])
