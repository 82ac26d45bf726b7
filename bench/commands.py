"""What a command costs when it has next to nothing to do."""
import os
import time
from collections.abc import Iterator
from shutil import which
from statistics import median

from .measure import Row, Sizes, median_ms
from .systems import Candor, Slurm, System


def seconds(*command: str) -> float:
    """Times a command without subprocess, whose own work would hide a part of the difference."""
    program = which(command[0]) or command[0]
    discard = (os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)
    environment = dict(os.environ)
    start = time.monotonic()
    _, status = os.waitpid(os.posix_spawn(program, command, environment, file_actions=[discard]), 0)
    took = time.monotonic() - start
    if status:
        raise OSError(f"{' '.join(command)} failed")
    return took


def start_up(system: System, sizes: Sizes) -> Iterator[Row]:
    trials = range(11 * sizes.trials)
    if isinstance(system, Slurm):
        yield median_ms("squeue-empty", [seconds("squeue") for _ in trials])
    if isinstance(system, Candor):
        yield median_ms("squeue-empty", [seconds("candor", "squeue") for _ in trials])
        # With -C, go finds no go.mod to read.
        pairs = [(seconds("candor", "--version"), seconds("go", "-C", "/", "version")) for _ in trials]
        own, go = [first for first, _ in pairs], [second for _, second in pairs]
        yield median_ms("version", own)
        yield median_ms("version-go", go)
        yield Row("version-ratio", median(own) / median(go), "x go's time")
