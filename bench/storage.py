"""What transfers and lists cost, in the default project's bucket."""
import http.client
import json
import os
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from itertools import count
from pathlib import Path
from statistics import median
from urllib.parse import urlencode

from . import processes
from .measure import Row, Sizes, median_ms, repeating, run, timed, wait
from .systems import Candor, System
from .workloads import long_polled

BUCKET = "candor-default"
OBJECTS = f"/storage/v1/b/{BUCKET}/o"
MIB = 1 << 20
CHUNK = 16 * MIB  # what Google's Go client sends at a time


class Transfers:
    """Moves one file to and from the server, at little cost to the client."""

    def __init__(self, candor: Candor, size: int) -> None:
        self.api, self.size = candor.api, size
        self.source, self.copy = candor.rig / "source", candor.rig / "copy"
        with self.source.open("wb") as file:
            for _ in range(size // MIB):
                file.write(os.urandom(MIB))
            file.flush()
            os.fsync(file.fileno())

    @contextmanager
    def request(self, method: str, path: str, start: int = 0, length: int = 0,
                headers: dict[str, str] | None = None) -> Iterator[http.client.HTTPResponse]:
        """Sends a part of the file as the body."""
        with closing(http.client.HTTPConnection(self.api.address, timeout=600)) as connection:
            own = {"Content-Length": str(length)} | (headers or {})
            connection.request(method, path, headers=self.api.headers | own)
            if length:
                with self.source.open("rb") as file:
                    connection.sock.sendfile(file, start, length)
            reply = connection.getresponse()
            if reply.status not in (200, 204, 308):
                raise OSError(f"{path}: {reply.status} {reply.read()!r}")
            yield reply

    def check(self, size: int) -> None:
        if size != self.size:
            raise RuntimeError(f"{size} of {self.size} bytes arrived")

    def cp(self) -> None:
        run("cp", "--reflink=never", str(self.source), str(self.copy))
        run("sync", str(self.copy))

    def up(self, name: str = "large") -> None:
        with self.request("POST", f"/upload{OBJECTS}?uploadType=media&name={name}", length=self.size) as reply:
            self.check(int(json.load(reply)["size"]))

    def up_in_chunks(self) -> None:
        with self.request("POST", f"/upload{OBJECTS}?uploadType=resumable&name=large") as reply:
            session = reply.headers["Location"]
        for start in range(0, self.size, CHUNK):
            length = min(CHUNK, self.size - start)
            content_range = {"Content-Range": f"bytes {start}-{start + length - 1}/{self.size}"}
            with self.request("PUT", session, start, length, content_range) as reply:
                answer = reply.read()
        self.check(int(json.loads(answer)["size"]))

    def down(self) -> None:
        buffer = memoryview(bytearray(MIB))
        with self.request("GET", f"/download{OBJECTS}/large?alt=media") as reply, self.copy.open("wb") as file:
            while size := reply.readinto(buffer):
                file.write(buffer[:size])
            file.flush()
            os.fsync(file.fileno())
            self.check(file.tell())

    def down_elsewhere(self) -> None:
        """Stores nothing on this disk, like a client on another machine."""
        buffer, received = memoryview(bytearray(MIB)), 0
        with self.request("GET", f"/download{OBJECTS}/large?alt=media") as reply:
            while size := reply.readinto(buffer):
                received += size
        self.check(received)

    def delete(self, name: str = "large") -> None:
        with self.request("DELETE", f"{OBJECTS}/{name}"):
            pass

    def trial(self) -> dict[str, float]:
        """Times each way once. What one has written is removed, and the disk is at rest, before the next."""
        steps: list[tuple[str, Callable[[], None], Callable[[], None]]] = [
            ("cp", self.cp, self.copy.unlink), ("up-chunks", self.up_in_chunks, self.delete),
            ("up", self.up, lambda: None), ("down", self.down, self.copy.unlink),
        ]
        seconds = {}
        for name, move, clean_up in steps:
            run("sync", "--file-system", str(self.source))
            seconds[name] = timed(move)
            clean_up()
        self.delete()
        return seconds


def transfer(system: System, sizes: Sizes) -> Iterator[Row]:
    assert isinstance(system, Candor)
    transfers, server = Transfers(system, sizes.object_bytes), [system.controller()]
    long_polled(system, "warm")
    memory = [processes.memory_mib(server, "RssAnon")]

    def sample() -> None:
        time.sleep(0.02)
        memory.append(processes.memory_mib(server, "RssAnon"))

    with repeating(sample):
        trials = [transfers.trial() for _ in range(sizes.transfers)]
    for way in trials[0]:
        speed = sizes.object_bytes / MIB / median(trial[way] for trial in trials)
        ratios = [trial["cp"] / trial[way] for trial in trials]
        if way == "cp":
            yield Row("transfer-cp", speed, "MiB/s", f"{sizes.object_bytes // MIB} MiB, median of {len(trials)}")
        else:
            note = f"{speed:.0f} MiB/s; {min(ratios):.2f} to {max(ratios):.2f}"
            yield Row(f"transfer-{way}", median(ratios), "x cp", note)
    yield Row("transfer-memory", max(memory) - memory[0], "MiB", f"added to {memory[0]:.1f}")

    def jobs(prefix: str) -> list[float]:
        seconds = []
        for trial in range(5 * sizes.trials):
            time.sleep(0.2)  # The jobs then meet every stage of a transfer.
            seconds.append(timed(partial(long_polled, system, f"{prefix}{trial}")))
        return seconds

    def upload_another() -> None:
        transfers.up("other")
        transfers.delete("other")

    transfers.up()
    yield median_ms("transfer-job-alone", jobs("alone"))
    with repeating(upload_another, transfers.down_elsewhere):
        beside = jobs("remote")
    yield median_ms("transfer-job-remote", beside)
    with repeating(upload_another, transfers.down):
        beside = jobs("beside")
    yield median_ms("transfer-job-beside", beside)
    with repeating(transfers.cp):  # This is what a busy disk alone costs a job.
        beside = jobs("cp")
    yield median_ms("transfer-job-cp", beside)


def make_file(path: str) -> None:
    """The file has a size, so that there is something to hash, but takes no room."""
    file = os.open(path, os.O_WRONLY | os.O_CREAT, 0o644)
    os.ftruncate(file, 100)
    os.close(file)


def page(candor: Candor, **query: str) -> float:
    start = time.monotonic()
    answer = candor.api.call(f"{OBJECTS}?{urlencode(query)}")
    took = time.monotonic() - start
    listed = json.loads(answer)
    if not listed.get("items") and not listed.get("prefixes"):
        raise RuntimeError(f"nothing is listed for {query}")
    return took


def pages(candor: Candor, prefix: str, start: str, number: int) -> list[float]:
    """Times the pages that follow one another from a name that no list has reached yet."""
    query, seconds = {"prefix": prefix, "startOffset": start}, []
    for _ in range(number):
        began = time.monotonic()
        answer = candor.api.call(f"{OBJECTS}?{urlencode(query)}")
        seconds.append(time.monotonic() - began)
        query["pageToken"] = json.loads(answer)["nextPageToken"]
    return seconds


def restart(candor: Candor) -> None:
    pid = candor.controller()
    os.kill(pid, signal.SIGTERM)
    wait(lambda: pid not in processes.daemons(), 0.01)
    candor.start_controller()
    wait(candor.settled, 0.005)


def listing(system: System, sizes: Sizes) -> Iterator[Row]:
    """Plain files are written into the folder of a running server: all in one folder, and a thousand to a folder."""
    assert isinstance(system, Candor)
    bucket, files = system.rig / "data/buckets" / BUCKET, sizes.bucket_files
    server = [system.controller()]
    before = processes.memory_mib(server, "RssAnon")
    shapes: dict[str, Callable[[int], str]] = {
        "flat": lambda i: f"flat/sample-{i:07}.txt",
        "tree": lambda i: f"tree/{i // 1000:04}/sample-{i:07}.txt",
    }
    for shape, name in shapes.items():
        for i in range(files):
            if i % 1000 == 0:
                Path(bucket, name(i)).parent.mkdir(parents=True, exist_ok=True)
            make_file(f"{bucket}/{name(i)}")
        run("sync", "--file-system", str(bucket))
        yield Row(f"list-{shape}-first", page(system, prefix=f"{shape}/") * 1000, "ms", f"{files} files")
        yield median_ms(f"list-{shape}-later", pages(system, f"{shape}/", name(files // 2), sizes.trials))
    yield median_ms("list-tree-folders", [page(system, prefix="tree/", delimiter="/") for _ in range(sizes.trials)])

    numbers = count()

    def add_file() -> None:
        time.sleep(0.001)
        make_file(f"{bucket}/{shapes['flat'](next(numbers) * 7919 % files)}.new")

    starts = [shapes["flat"](files * trial // sizes.trials) for trial in range(sizes.trials)]
    with repeating(add_file):
        growing = [page(system, prefix="flat/", startOffset=start) for start in starts]
    yield median_ms("list-flat-growing", growing)
    yield Row("list-memory", processes.memory_mib(server, "RssAnon") - before, "MiB", f"added to {before:.1f}")

    restart(system)
    yield Row("list-flat-cold", page(system, prefix="flat/") * 1000, "ms", "as soon as a new server is ready")
    ls = timed(lambda: run("env", "LC_ALL=C", "ls", str(bucket / "flat")))
    yield Row("list-flat-ls", ls * 1000, "ms", "ls of that folder")
