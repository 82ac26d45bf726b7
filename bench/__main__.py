"""Measures Candor beside Slurm and Nomad. Needs root and a quiet machine.

Name systems, workloads or both; the default is all of each. Figures appear on
standard error as they come, and the table on standard output at the end.
"""
import argparse
import json
import os
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import asdict
from functools import partial
from pathlib import Path

from . import commands, containers, costs, floor, oneline, storage, throughput, workloads
from .measure import QUICK, Row, Sizes
from .report import Results, figure, table
from .systems import SYSTEMS, System

ROOT = Path(__file__).resolve().parent.parent

WORKLOADS: dict[str, Callable[[System, Sizes], Iterator[Row]]] = {
    "W1": workloads.latency,
    "W2": partial(throughput.array, "W2"),
    "W3": partial(throughput.array, "W3"),
    "W4": workloads.backlog,
    "W7": workloads.crash,
    "W8": throughput.separate_jobs,
    "start": commands.start_up,
    "container": containers.containers,
    "create": costs.create,
    "idle": costs.idle,
    "flood": costs.flood,
    "transfer": storage.transfer,
    "list": storage.listing,
    "line": oneline.line,
    "exec": oneline.exec_start,
    "gigabyte": oneline.gigabyte,
}
PART_OF = {"W5": "W4", "W6": "W4"}
FLOORS = {"commit": floor.commit}

# Each stage gets a fresh cluster: its slots and its workloads.
STAGES = [(2, ["start", "W1", "W2"]), (16, ["W3"]), (2, ["W4"]), (2, ["W7"]), (2, ["W8"]), (2, ["exec"])]
CANDOR_STAGES = [(2, ["container"]), (2, ["create"]), (2, ["idle", "flood"]), (2, ["transfer"]), (2, ["list"]),
                 (2, ["line", "gigabyte"])]


def in_rig(system: str, slots: int, names: list[str], quick: bool) -> Iterator[Row]:
    """Runs this program again inside the system's rig, and passes on its rows."""
    rig, *flags = SYSTEMS[system][1]
    if "container" in names:
        flags.append("--docker")
    command = [str(ROOT / "scripts" / rig), *flags, "--slots", str(slots), "--",
               sys.executable, "-B", "-m", "bench", "--inside", *["--quick"] * quick, system, *names]
    with subprocess.Popen(command, cwd=ROOT, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as cluster:
        try:
            for line in cluster.stdout or ():
                yield Row(**json.loads(line))
            cluster.wait()
        finally:
            cluster.terminate()  # if interrupted, the rig cleans up
    if cluster.returncode:
        raise OSError(f"{' and '.join(names)} failed")


def plan(systems: list[str], names: list[str], quick: bool) -> Iterator[tuple[str, Iterator[Row]]]:
    """All systems take a stage before any takes the next, so that figures to compare are close in time."""
    for stages, takers in (STAGES, systems), (CANDOR_STAGES, [s for s in systems if s == "candor"]):
        for slots, stage in stages:
            if chosen := [name for name in stage if name in names]:
                yield from ((system, in_rig(system, slots, chosen, quick)) for system in takers)
    yield from (("machine", FLOORS[name](QUICK if quick else Sizes())) for name in FLOORS if name in names)


def installable_systems() -> list[str]:
    absent = tuple(peer for peer in ("slurm", "nomad") if subprocess.run([ROOT / "scripts/install", peer]).returncode)
    for peer in absent:
        print(f"bench: going on without {peer}", file=sys.stderr)
    return [system for system in SYSTEMS if not system.startswith(absent)]


def measure(systems: list[str], names: list[str], quick: bool) -> int:
    results: Results = {}
    status = 0
    for system, rows in plan(systems, names, quick):
        try:
            for row in rows:
                results.setdefault(row.name, {})[system] = row
                print(f"{system:12} {row.name:20} {figure(row.value):>8} {row.unit:12} {row.note}", file=sys.stderr)
        except (OSError, subprocess.CalledProcessError) as error:
            print(f"bench: {system}: {error}", file=sys.stderr)
            status = 1
    if not results:
        sys.exit("bench: nothing was measured")
    print(table(results))
    return status


def main() -> int:
    every_workload = sorted([*WORKLOADS, *PART_OF, *FLOORS])
    parser = argparse.ArgumentParser(prog="bench", description=__doc__)
    parser.add_argument("words", nargs="*", metavar="NAME",
                        help=f"systems: {', '.join(SYSTEMS)}; workloads: {', '.join(every_workload)}")
    parser.add_argument("--quick", action="store_true", help="use small sizes, only to see that it works")
    parser.add_argument("--inside", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_intermixed_args()
    if unknown := set(args.words) - {*SYSTEMS, *every_workload}:
        parser.error(f"no system or workload is named {min(unknown)} (see --help)")
    if os.geteuid():
        sys.exit("bench: must run as root")
    systems = [system for system in SYSTEMS if system in args.words]
    names = [PART_OF.get(word, word) for word in args.words if word in every_workload]

    if not args.inside:
        return measure(systems or installable_systems(), names or every_workload, args.quick)
    system = SYSTEMS[systems[0]][0]()
    for name in names:
        for row in WORKLOADS[name](system, QUICK if args.quick else Sizes()):
            print(json.dumps(asdict(row)), flush=True)
    return 0


if __name__ == "__main__":
    for interrupt in signal.SIGINT, signal.SIGTERM:
        signal.signal(interrupt, lambda number, _: sys.exit(128 + number))
    sys.exit(main())
