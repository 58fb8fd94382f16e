"""One HTTP server on loopback, which hands each request to the service that its path names."""

import json
import socketserver
import ssl
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from email.utils import format_datetime
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qsl, unquote, urlsplit

from attest.rehearsal.services.clock import Clock


@dataclass(frozen=True)
class Request:
    """`path` is relative to the service's address, and the names of `headers` are in lower case."""

    method: str
    path: str
    query: Mapping[str, str]
    headers: Mapping[str, str]
    body: bytes


@dataclass(frozen=True)
class Answer:
    """A reply. A body that is not bytes is sent piece by piece, and a header set to None is left out."""

    status: int
    body: bytes | Iterable[bytes] = b""
    headers: Mapping[str, str | None] = field(default_factory=dict)


def json_answer(value: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Answer:
    return Answer(status, json.dumps(value).encode(), {"Content-Type": "application/json", **(headers or {})})


class Service(ABC):
    """What every simulator offers.

    url         its address
    requests    every request so far, in order
    interrupt   answers to give, one a request, before it serves again: `interrupt += [Answer(503)] * 2`
    intercept   a function that sees each request first, and may answer it in the service's place
    """

    def __init__(self, clock: Clock, url: str):
        self.clock = clock
        self.url = url
        self.requests: list[Request] = []
        self.interrupt: list[Answer] = []
        self.intercept: Callable[[Request], Answer | None] = lambda request: None
        self._lock = threading.Lock()

    def handle(self, request: Request) -> Answer:
        with self._lock:
            self.requests.append(request)
            if self.interrupt:
                return self.interrupt.pop(0)
            return self.intercept(request) or self.answer(request)

    @abstractmethod
    def answer(self, request: Request) -> Answer: ...


class Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 64

    def __init__(self, clock: Clock, tls: ssl.SSLContext | None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.clock = clock
        self.services: dict[str, Service] = {}
        port = self.server_address[1]
        self.url = f"https://localhost:{port}" if tls else f"http://127.0.0.1:{port}"
        if tls:
            # The handshake then happens in the request's own thread.
            self.socket = tls.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)


class _Handler(BaseHTTPRequestHandler):
    server: Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self) -> None:
        # A client may hang up, or refuse the certificate.
        with suppress(ConnectionError, ssl.SSLError):
            super().handle()

    def do_GET(self) -> None:
        target = urlsplit(self.path)
        name, _, path = unquote(target.path).lstrip("/").partition("/")
        headers = {key.lower(): value for key, value in self.headers.items()}
        request = Request(self.command, f"/{path}", dict(parse_qsl(target.query)), headers, self._body())
        service = self.server.services.get(name)
        self._send(service.handle(request) if service else Answer(404))

    def do_POST(self) -> None:
        self.do_GET()

    def _body(self) -> bytes:
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers["Content-Length"] or 0))
        # git sends a large push in chunks.
        chunks = []
        while size := int(self.rfile.readline(), 16):
            chunks.append(self.rfile.read(size))
            self.rfile.readline()
        self.rfile.readline()
        return b"".join(chunks)

    def _send(self, answer: Answer) -> None:
        self.send_response_only(answer.status)
        headers = {
            "Date": format_datetime(self.server.clock.now(), usegmt=True),
            "Connection": "close",
            "Content-Length": str(len(answer.body)) if isinstance(answer.body, bytes) else None,
            **answer.headers,
        }
        for key, value in headers.items():
            if value is not None:
                self.send_header(key, value)
        self.end_headers()
        for piece in [answer.body] if isinstance(answer.body, bytes) else answer.body:
            self.wfile.write(piece)

    def log_message(self, format: str, *args: object) -> None:
        """Each service keeps its own log."""
