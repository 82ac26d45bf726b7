"""A container task beside `docker run` of the same image on the same engine."""
from collections.abc import Callable, Iterator
from statistics import median

from .measure import Row, Sizes, median_ms, run, timed, wait
from .systems import LINE, Candor, System

IMAGE = "candor-test/busybox:1"
DOCKER_RUN = ["docker", "run", "--rm", IMAGE, "echo"]


def containers(system: System, sizes: Sizes) -> Iterator[Row]:
    assert isinstance(system, Candor)
    candor = system

    def by_candor(name: str, tasks: int) -> None:
        runnable: dict[str, object] = {"container": {"imageUri": IMAGE, "commands": ["echo", LINE]}}
        candor.create(name, candor.job_of(runnable, tasks, memory_mib=100))
        if candor.finished(name, timeout="60s") != tasks:
            raise TimeoutError(f"{name} has not finished")

    def seconds(action: Callable[[], object]) -> float:
        """What the action leaves for later must not slow down the next one."""
        took = timed(action)
        await_no_containers()
        return took

    def in_turn(tasks: int, count: int, by_docker: Callable[[], object]) -> tuple[list[float], list[float]]:
        own, docker = [], []
        for trial in range(count):
            own.append(seconds(lambda: by_candor(f"of{tasks}-{trial}", tasks)))
            docker.append(seconds(by_docker))
        return own, docker

    seconds(lambda: by_candor("warm", 1))
    own, docker = in_turn(1, sizes.trials, lambda: run(*DOCKER_RUN, LINE))
    yield median_ms("container", own)
    yield median_ms("container-docker", docker)
    yield Row("container-ratio", median(docker) / median(own), "x docker run")

    tasks = sizes.container_tasks
    lines = f"{LINE}\n" * tasks
    own, docker = in_turn(tasks, sizes.container_rounds, lambda: run("xargs", "-P2", "-n1", *DOCKER_RUN, stdin=lines))
    yield Row("containers", tasks / median(own), "tasks/s", f"{tasks} tasks, median of {len(own)}")
    yield Row("containers-docker", tasks / median(docker), "tasks/s", "xargs -P2")
    yield Row("containers-ratio", median(docker) / median(own), "x docker run")


def await_no_containers() -> None:
    wait(lambda: not run("docker", "ps", "--all", "--quiet"), 0.02)
