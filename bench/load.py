"""An HTTP client that costs next to nothing. Even curl would take a good part of the cores from a fast server."""
import json
import re
import select
import socket
from contextlib import ExitStack

CONTENT_LENGTH = re.compile(rb"\r\nContent-Length: (\d+)\r\n")
LAST_CHUNK = b"\r\n0\r\n\r\n"
TIMEOUT_SECONDS = 90


def encode(address: str, headers: dict[str, str], path: str, body: object) -> bytes:
    content = json.dumps(body)
    fields = headers | {"Host": address, "Content-Type": "application/json", "Content-Length": str(len(content))}
    lines = [f"POST {path} HTTP/1.1", *(f"{name}: {value}" for name, value in fields.items()), "", content]
    return "\r\n".join(lines).encode()


def is_whole(answer: bytes) -> bool:
    head, separator, body = answer.partition(b"\r\n\r\n")
    if length := CONTENT_LENGTH.search(head + separator):
        return bool(separator) and len(body) == int(length[1])
    return body.endswith(LAST_CHUNK)


def send_all(address: str, requests: list[bytes], clients: int) -> None:
    """Each client has one connection, and awaits each answer, which must have the status 200."""
    host, _, port = address.rpartition(":")
    unsent = iter(requests)
    answers: dict[socket.socket, bytes] = {}

    def send_next(connection: socket.socket) -> None:
        if request := next(unsent, None):
            connection.sendall(request)
            answers[connection] = b""

    with ExitStack() as connections:
        for _ in range(clients):
            send_next(connections.enter_context(socket.create_connection((host, int(port)))))
        while answers:
            ready, _, _ = select.select(answers, [], [], TIMEOUT_SECONDS)
            if not ready:
                raise TimeoutError(f"{address} does not answer")
            for connection in ready:
                received = connection.recv(1 << 16)
                answers[connection] += received
                if received and not is_whole(answers[connection]):
                    continue
                answer = answers.pop(connection)
                if not received or not answer.startswith(b"HTTP/1.1 200 "):
                    raise OSError(f"{address} answered {answer!r}")
                send_next(connection)
