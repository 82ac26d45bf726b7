"""How many short tasks end in a second, as one array and as separate jobs."""
import time
from collections.abc import Callable, Iterator
from statistics import median

from .measure import Row, Sizes, run, timed
from .systems import LINE, Candor, System
from .workloads import names


def xargs_rate(tasks: int) -> float:
    """Tasks a second with no scheduler at all."""
    return tasks / timed(lambda: run("xargs", "-P2", "-n1", "sh", "-c", f"echo {LINE}", stdin="x\n" * tasks))


def rounds(workload: str, unit: str, rate: Callable[[str], float], system: System, sizes: Sizes) -> Iterator[Row]:
    """A peer does not finish even one round. Candor's are short, so they are repeated, in turn with xargs."""
    if not isinstance(system, Candor):
        yield Row(workload, rate("first"), unit)
        return
    pairs = [(xargs_rate(sizes.array_tasks), rate(name)) for name in names("round", sizes.rounds)]
    rates = [own for _, own in pairs]
    ratios = [own / xargs for xargs, own in pairs]
    yield Row(workload, median(rates), unit, f"median of {len(rates)}, {min(rates):.0f} to {max(rates):.0f}")
    yield Row(f"{workload}-ratio", median(ratios), "x xargs", f"{min(ratios):.2f} to {max(ratios):.2f}")


def array(workload: str, system: System, sizes: Sizes) -> Iterator[Row]:
    def rate(name: str) -> float:
        start = time.monotonic()
        system.submit(name, sizes.array_tasks)
        system.await_tasks(name, sizes.array_tasks, start + sizes.array_seconds)
        done = system.finished(name)
        return done / (time.monotonic() - start)

    return rounds(workload, "tasks/s", rate, system, sizes)


def separate_jobs(system: System, sizes: Sizes) -> Iterator[Row]:
    def rate(name: str) -> float:
        prefix, start = f"{name}-", time.monotonic()
        system.submit_all(names(prefix, sizes.array_tasks))
        system.await_jobs(prefix, sizes.array_tasks, start + sizes.array_seconds)
        took = time.monotonic() - start
        return system.finished_jobs(prefix) / took

    return rounds("W8", "jobs/s", rate, system, sizes)
