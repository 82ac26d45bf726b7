"""How each system is driven, from inside its rig (scripts/with-*)."""
import http.client
import json
import os
import subprocess
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from .measure import run, wait


class API:
    """JSON over HTTP, on one kept-alive connection for each thread."""

    def __init__(self, url: str, headers: dict[str, str]) -> None:
        self.address, self.headers, self.local = urlsplit(url).netloc, headers, threading.local()

    def call(self, path: str, body: object = None) -> bytes:
        if not hasattr(self.local, "connection"):
            self.local.connection = http.client.HTTPConnection(self.address, timeout=90)
        connection: http.client.HTTPConnection = self.local.connection
        try:
            if body is None:
                connection.request("GET", path, headers=self.headers)
            else:
                connection.request("POST", path, json.dumps(body).encode(), self.headers)
            reply = connection.getresponse()
            data = reply.read()
        except (OSError, http.client.HTTPException) as error:
            connection.close()
            raise OSError(f"{path}: {error!r}") from error
        if reply.status != 200:
            raise OSError(f"{path}: {reply.status} {data!r}")
        return data

    def get(self, path: str) -> Any:
        return json.loads(self.call(path))


class System(ABC):
    def __init__(self) -> None:
        self.rig = Path(os.environ["CANDOR_RIG_DIR"])

    def controller(self) -> int:
        return int((self.rig / "controller.pid").read_text())

    def start_controller(self) -> None:
        subprocess.run([self.rig / "start-controller"], check=True)

    @abstractmethod
    def submit(self, name: str, tasks: int = 1, hold: bool = False) -> None:
        """Returns once the job is acknowledged. Each task runs `true` in one slot."""

    @abstractmethod
    def finished(self, name: str) -> int:
        """How many of the job's tasks the controller reports as succeeded."""

    @abstractmethod
    def settled(self) -> bool:
        """Whether the controller answers, and has caught up."""

    @abstractmethod
    def listed(self) -> int:
        """How many waiting jobs the system's own command lists."""


class Candor(System):
    jobs = "/v1/projects/default/locations/local/jobs"

    def __init__(self) -> None:
        super().__init__()
        self.api = API(os.environ["CANDOR_URL"], {"Authorization": "Bearer " + os.environ["CANDOR_TOKEN"]})

    @staticmethod
    def job(script: str = "true", tasks: int = 1) -> dict[str, object]:
        task = {"runnables": [{"script": {"text": script}}], "computeResource": {"cpuMilli": 1000, "memoryMib": 10}}
        return {"taskGroups": [{"taskCount": tasks, "taskSpec": task}]}

    def create(self, name: str, job: dict[str, object]) -> None:
        self.api.call(f"{self.jobs}?jobId={name}", job)

    def submit(self, name: str, tasks: int = 1, hold: bool = False) -> None:
        self.create(name, self.job(tasks=tasks) | ({"candor": {"hold": True}} if hold else {}))

    def finished(self, name: str, timeout: str = "0s") -> int:
        tasks = self.api.get(f"/candor{self.jobs}/{name}:wait?timeout={timeout}")["tasks"]
        if tasks["failed"]:
            raise RuntimeError(run("candor", "why", name))
        return int(tasks["succeeded"])

    def settled(self) -> bool:
        try:
            self.api.call("/readyz")
        except OSError:
            return False
        return True

    def listed(self) -> int:
        return run("candor", "jobs").count(" QUEUED ")


class Slurm(System):
    def submit(self, name: str, tasks: int = 1, hold: bool = False) -> None:
        flags = ["--hold"] * hold + [f"--array=1-{tasks}"] * (tasks > 1)
        run("sbatch", "-J", name, "-o", "/dev/null", *flags, "--wrap", "true")

    def finished(self, name: str) -> int:
        # The controller's completion log: polling it costs Slurm nothing.
        return (self.rig / "jobcomp").read_text().count(f" Name={name} JobState=COMPLETED ")

    def settled(self) -> bool:
        return subprocess.run(["scontrol", "ping"], capture_output=True).returncode == 0

    def listed(self) -> int:
        return run("squeue").count(" PD ")


class Nomad(System):
    def __init__(self) -> None:
        super().__init__()
        self.api = API(os.environ["NOMAD_ADDR"], {})

    def submit(self, name: str, tasks: int = 1, hold: bool = False) -> None:
        task = {"Name": "t", "Driver": "raw_exec", "Config": {"command": "/bin/true"},
                "Resources": {"CPU": 100, "MemoryMB": 10}, "LogConfig": {"Disabled": True}}
        never = {"LTarget": "${node.unique.name}", "Operand": "=", "RTarget": "none"}
        self.api.call("/v1/jobs", {"Job": {"ID": name, "Type": "batch", "Constraints": [never] * hold,
                                           "TaskGroups": [{"Name": "g", "Count": tasks, "Tasks": [task]}]}})

    def start_sleeper(self) -> str:
        """Returns the id of the allocation, once its task runs."""
        task = {"Name": "t", "Driver": "raw_exec", "Config": {"command": "/bin/sleep", "args": ["600"]},
                "Resources": {"CPU": 100, "MemoryMB": 10}}
        groups = [{"Name": "g", "Tasks": [task]}]
        self.api.call("/v1/jobs", {"Job": {"ID": "sleeper", "Type": "batch", "TaskGroups": groups}})
        path = "/v1/job/sleeper/allocations"
        wait(lambda: any(allocation["ClientStatus"] == "running" for allocation in self.api.get(path)), 0.05)
        return str(self.api.get(path)[0]["ID"])

    def finished(self, name: str) -> int:
        return int(self.api.get(f"/v1/job/{name}/summary")["Summary"]["g"]["Complete"])

    def settled(self) -> bool:
        try:
            has_leader = bool(self.api.get("/v1/status/leader"))
            return has_leader and not self.api.get("/v1/evaluations?status=pending&per_page=1")
        except OSError:
            return False

    def listed(self) -> int:
        return run("nomad", "job", "status").count(" pending ")


# Each system's driver, and the command line of its rig.
SYSTEMS: dict[str, tuple[Callable[[], System], list[str]]] = {
    "candor": (Candor, ["with-candor"]),
    "slurm": (Slurm, ["with-slurm"]),
    "slurm-tuned": (Slurm, ["with-slurm", "--tuned"]),
    "nomad": (Nomad, ["with-nomad"]),
}
