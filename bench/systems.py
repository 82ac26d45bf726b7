"""How each system is driven, from inside its rig (scripts/with-*)."""
import http.client
import json
import os
import re
import subprocess
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import urlencode, urlsplit

from . import load
from .measure import run, wait

# Every task prints this line. Candor stores it, and the peers are spared that.
LINE = "hello"
CLIENTS = 4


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

    def post_all(self, requests: list[tuple[str, object]]) -> None:
        encoded = [load.encode(self.address, self.headers, path, body) for path, body in requests]
        load.send_all(self.address, encoded, CLIENTS)


class System(ABC):
    def __init__(self) -> None:
        self.rig = Path(os.environ["CANDOR_RIG_DIR"])

    def controller(self) -> int:
        return int((self.rig / "controller.pid").read_text())

    def start_controller(self) -> None:
        subprocess.run([self.rig / "start-controller"], check=True)

    @abstractmethod
    def submit(self, name: str, tasks: int = 1, hold: bool = False) -> None:
        """Returns once the job is acknowledged. Each task prints a line, in one slot."""

    @abstractmethod
    def submit_all(self, names: list[str], hold: bool = False) -> None:
        """Submits a one-task job for each name, from several clients."""

    @abstractmethod
    def finished(self, name: str) -> int:
        """How many of the job's tasks the controller reports as succeeded."""

    @abstractmethod
    def finished_jobs(self, prefix: str) -> int:
        """How many jobs whose names begin with the prefix the controller reports as succeeded."""

    def await_tasks(self, name: str, tasks: int, deadline: float) -> None:
        """Returns once all of the job's tasks have finished, or at the deadline."""
        wait(lambda: self.finished(name) == tasks or time.monotonic() > deadline, 0.05)

    def await_jobs(self, prefix: str, jobs: int, deadline: float) -> None:
        """Returns once that many jobs with the prefix have finished, or at the deadline."""
        wait(lambda: self.finished_jobs(prefix) == jobs or time.monotonic() > deadline, 0.5)

    @abstractmethod
    def settled(self) -> bool:
        """Whether the controller answers, and has caught up."""

    @abstractmethod
    def listed(self) -> int:
        """How many waiting jobs the system's own command lists."""


class Candor(System):
    """Requests and commands use a submitter's token, so tasks run in the sandbox."""

    jobs = "/v1/projects/default/locations/local/jobs"

    def __init__(self) -> None:
        super().__init__()
        admin = self.api_of_environment()
        created = admin.call("/candor/v1/tokens", {"user": "ada", "role": "submitter", "project": "default"})
        os.environ["CANDOR_TOKEN"] = json.loads(created)["token"]
        self.api = self.api_of_environment()

    @staticmethod
    def api_of_environment() -> API:
        return API(os.environ["CANDOR_URL"], {"Authorization": "Bearer " + os.environ["CANDOR_TOKEN"]})

    @staticmethod
    def job_of(runnable: dict[str, object], tasks: int = 1, memory_mib: int = 10) -> dict[str, object]:
        task = {"runnables": [runnable], "computeResource": {"cpuMilli": 1000, "memoryMib": memory_mib}}
        return {"taskGroups": [{"taskCount": tasks, "taskSpec": task}]}

    def job(self, script: str = f"echo {LINE}", tasks: int = 1, hold: bool = False) -> dict[str, object]:
        return self.job_of({"script": {"text": script}}, tasks) | ({"candor": {"hold": True}} if hold else {})

    def create(self, name: str, job: dict[str, object]) -> None:
        self.api.call(f"{self.jobs}?jobId={name}", job)

    def submit(self, name: str, tasks: int = 1, hold: bool = False) -> None:
        self.create(name, self.job(tasks=tasks, hold=hold))

    def submit_all(self, names: list[str], hold: bool = False) -> None:
        job = self.job(hold=hold)
        self.api.post_all([(f"{self.jobs}?jobId={name}", job) for name in names])

    def await_tasks(self, name: str, tasks: int, deadline: float) -> None:
        self.finished(name, timeout=f"{max(deadline - time.monotonic(), 0):.3f}s")

    def await_jobs(self, prefix: str, jobs: int, deadline: float) -> None:
        """Waits for the newest unfinished job until there is none, which costs the server next to nothing."""
        query = urlencode({"pageSize": 1, "filter": 'state="QUEUED" OR state="SCHEDULED" OR state="RUNNING"'})
        while time.monotonic() < deadline and (newest := self.api.get(f"{self.jobs}?{query}").get("jobs")):
            self.await_tasks(newest[0]["name"].rpartition("/")[2], 1, deadline)

    def finished_jobs(self, prefix: str) -> int:
        lines = run("candor", "jobs").splitlines()
        return sum(prefix in line and " SUCCEEDED " in line for line in lines)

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
        run("sbatch", "-J", name, "-o", "/dev/null", *flags, "--wrap", f"echo {LINE}")

    def submit_all(self, names: list[str], hold: bool = False) -> None:
        run("xargs", f"-P{CLIENTS}", "-n1", "sbatch", "-o", "/dev/null", *["--hold"] * hold, "--wrap", f"echo {LINE}",
            "-J", stdin="\n".join(names))

    def finished(self, name: str) -> int:
        # The controller's completion log: polling it costs Slurm nothing.
        return (self.rig / "jobcomp").read_text().count(f" Name={name} JobState=COMPLETED ")

    def finished_jobs(self, prefix: str) -> int:
        return len(re.findall(rf" Name={prefix}\S* JobState=COMPLETED ", (self.rig / "jobcomp").read_text()))

    def settled(self) -> bool:
        return subprocess.run(["scontrol", "ping"], capture_output=True).returncode == 0

    def listed(self) -> int:
        return run("squeue").count(" PD ")


class Nomad(System):
    def __init__(self) -> None:
        super().__init__()
        self.api = API(os.environ["NOMAD_ADDR"], {})

    @staticmethod
    def job(name: str, tasks: int, hold: bool) -> dict[str, object]:
        task = {"Name": "t", "Driver": "raw_exec", "Config": {"command": "/bin/echo", "args": [LINE]},
                "Resources": {"CPU": 100, "MemoryMB": 10}, "LogConfig": {"Disabled": True}}
        never = {"LTarget": "${node.unique.name}", "Operand": "=", "RTarget": "none"}
        return {"Job": {"ID": name, "Type": "batch", "Constraints": [never] * hold,
                        "TaskGroups": [{"Name": "g", "Count": tasks, "Tasks": [task]}]}}

    def submit(self, name: str, tasks: int = 1, hold: bool = False) -> None:
        self.api.call("/v1/jobs", self.job(name, tasks, hold))

    def submit_all(self, names: list[str], hold: bool = False) -> None:
        self.api.post_all([("/v1/jobs", self.job(name, 1, hold)) for name in names])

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

    def finished_jobs(self, prefix: str) -> int:
        return sum(job["JobSummary"]["Summary"]["g"]["Complete"] for job in self.api.get(f"/v1/jobs?prefix={prefix}"))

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
