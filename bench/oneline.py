"""What it costs a submitter to send code, fetch results and step inside a task."""
import json
import os
import re
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from shutil import rmtree
from statistics import median

from . import processes
from .measure import Row, Sizes, median_ms, quietly, repeating, run, timed, wait
from .systems import Candor, Nomad, System

MIB = 1 << 20
TRAIN = 'mkdir -p results; echo "$2" > results/loss.txt'
COMMAND = ["sh", "train.sh", "--lr", "0.01"]

# This task sends back whatever it is sent.
ECHO_PORT = 8888
ECHO = f"""
import socket
listener = socket.create_server(("127.0.0.1", {ECHO_PORT}))
print("listening", flush=True)
while True:
    with listener.accept()[0] as peer:
        while data := peer.recv(1 << 20):
            peer.sendall(data)
"""


@contextmanager
def laptop(candor: Candor) -> Iterator[Path]:
    """Commands within the block run in an empty folder."""
    folder = candor.rig / "laptop"
    folder.mkdir()
    start = os.getcwd()
    os.chdir(folder)
    try:
        yield folder
    finally:
        os.chdir(start)
        rmtree(folder)


def line(system: System, sizes: Sizes) -> Iterator[Row]:
    """The three ways take turns, so that a slow moment of the machine meets them all."""
    assert isinstance(system, Candor)
    # The job file has no folder to find the script in, so the same script is its text.
    job = json.dumps(system.job(f"set -- --lr 0.01; {TRAIN}"))
    seconds: dict[str, list[float]] = {"file": [], "changed": [], "unchanged": []}
    with laptop(system) as folder:
        for number in range(20):
            (folder / f"module{number}.py").write_text(os.urandom(2500).hex())
        (folder / "train.sh").write_text(TRAIN)

        def one_line() -> float:
            took = timed(lambda: quietly("candor", "run", "--upload", ".", "--output", "results/**", "--", *COMMAND))
            if (folder / "results/loss.txt").read_text() != "0.01\n":
                raise RuntimeError("the result has not arrived")
            rmtree(folder / "results")
            return took

        for trial in range(1 + 5 * sizes.trials):
            (folder / "version").write_text(str(trial))
            seconds["file"].append(timed(lambda: quietly("candor", "submit", "--wait", "-", stdin=job)))
            seconds["changed"].append(one_line())
            seconds["unchanged"].append(one_line())
    warm = {way: times[1:] for way, times in seconds.items()}
    for way, times in warm.items():
        yield median_ms(f"line-{way}", times)
    for way in "changed", "unchanged":
        yield Row(f"line-{way}-ratio", median(warm[way]) / median(warm["file"]), "x line-file")


def exec_start(system: System, sizes: Sizes) -> Iterator[Row]:
    def trials(*command: str) -> Row:
        def once() -> None:
            if (output := run(*command, "/bin/echo", "inside")) != "inside\n":
                raise RuntimeError(f"the command printed {output!r}")

        once()
        return median_ms("exec", [timed(once) for _ in range(5 * sizes.trials)])

    if isinstance(system, Nomad):
        yield trials("nomad", "alloc", "exec", "-t=false", system.start_sleeper())
    if isinstance(system, Candor):
        with laptop(system):
            start_task("sleeper", "sh", "-c", "echo ready; exec sleep 600")
            yield trials("candor", "exec", "sleeper", "--")
            quietly("candor", "cancel", "sleeper")


def start_task(name: str, *command: str) -> None:
    """Returns once the command has printed something. It leaves room on the node for another job."""
    quietly("candor", "submit", "--name", name, "--memory", "500M", "--", *command)
    wait(lambda: run("candor", "logs", name), 0.05)


def peak_memory(action: Callable[[], object]) -> dict[str, float]:
    """The most anonymous memory that each of Candor's processes held, with `client` for the command line."""
    peaks: dict[str, float] = {}

    def sample() -> None:
        for pid in processes.daemons():
            program, _, arguments = processes.read(pid, "cmdline").partition("\0")
            if "candor" not in Path(program).name and program != "/proc/self/exe":
                continue
            command = program if program == "candor-supervisor" else arguments.partition("\0")[0]
            role = "client" if command in ("submit", "fetch", "port-forward") else command or program
            peaks[role] = max(peaks.get(role, 0), processes.memory_mib([pid], "RssAnon"))
        time.sleep(0.005)

    with repeating(sample):
        action()
    return peaks


def write_random(path: Path, size: int) -> None:
    with path.open("wb") as file:
        for _ in range(size // MIB):
            file.write(os.urandom(MIB))


def echo_through_forward(size: int) -> None:
    command = ["candor", "port-forward", "echo", f"{ECHO_PORT + 1}:{ECHO_PORT}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as forward:
        try:
            first_line = forward.stdout.readline() if forward.stdout else ""
            if not re.search(rf"127\.0\.0\.1:{ECHO_PORT + 1}", first_line):
                raise OSError(first_line)
            with socket.create_connection(("127.0.0.1", ECHO_PORT + 1)) as peer:
                echo(peer, size)
        finally:
            forward.terminate()


def echo(peer: socket.socket, size: int) -> None:
    block, buffer = os.urandom(MIB), bytearray(MIB)

    def send() -> None:
        for _ in range(size // MIB):
            peer.sendall(block)

    with ThreadPoolExecutor(1) as thread:
        sending = thread.submit(send)
        received = 0
        while received < size and (count := peer.recv_into(buffer)):
            received += count
        sending.result()
    if received != size:
        raise RuntimeError(f"{received} of {size} bytes came back")


def gigabyte(system: System, sizes: Sizes) -> Iterator[Row]:
    """Each way moves a mebibyte first. What the full size then adds to any one process is the figure."""
    assert isinstance(system, Candor)
    with laptop(system) as folder:
        (folder / "in").mkdir()

        def upload(size: int) -> None:
            quietly("candor", "submit", "--wait", "--name", f"sent{size}", "--upload", "in", "--output", "data.out",
                    "--memory", "500M", "--", "mv", "data", "data.out")

        def fetch(size: int) -> None:
            quietly("candor", "fetch", f"sent{size}", f"out{size}")

        start_task("echo", "python3", "-c", ECHO)
        ways: dict[str, Callable[[int], None]] = {"upload": upload, "fetch": fetch, "forward": echo_through_forward}
        write_random(folder / "in/data", MIB)
        before = {way: peak_memory(partial(move, MIB)) for way, move in ways.items()}
        size = sizes.sent_bytes
        write_random(folder / "in/data", size)
        for way, move in ways.items():
            start = time.monotonic()
            peaks = peak_memory(partial(move, size))
            took = time.monotonic() - start
            added = {role: peak - before[way].get(role, 0) for role, peak in peaks.items()}
            note = ", ".join(f"{role} {mib:.1f}" for role, mib in added.items())
            yield Row(f"gigabyte-{way}", max(added.values()), "MiB", f"{note}; {size // MIB} MiB in {took:.1f} s")
        run("cmp", "in/data", f"out{size}/data.out")
        quietly("candor", "cancel", "echo")
