"""A server on loopback that stands for Slack, Teams or a webhook."""

import json
import secrets
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from ssl import PROTOCOL_TLS_SERVER, SSLContext
from typing import Any, NamedTuple

from testbed.certificates import Authority
from testbed.proxy import Reply


class Posted(NamedTuple):
    path: str
    headers: Message
    body: bytes

    @property
    def json(self) -> Any:
        return json.loads(self.body)


class Inbox(ThreadingHTTPServer):
    """Set `hook` to a function of a Posted. It returns a Reply to refuse that, or None to accept it."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Posts)
        self.secret = f"T000/{secrets.token_hex(8)}"
        self.url = f"http://127.0.0.1:{self.server_port}/{self.secret}"
        self.hook: Callable[[Posted], Reply | None] = lambda posted: None
        self.tried: list[Posted] = []
        self.accepted: list[Posted] = []

    def use_tls(self, authority: Authority, folder: Path) -> Path:
        """Gives the file for the sender's SSL_CERT_FILE."""
        tls = SSLContext(PROTOCOL_TLS_SERVER)
        (folder / "inbox.pem").write_bytes(b"".join(authority.server("127.0.0.1")))
        (folder / "trusted.pem").write_bytes(authority.certificate)
        tls.load_cert_chain(folder / "inbox.pem")
        self.socket, self.url = tls.wrap_socket(self.socket, server_side=True), self.url.replace("http", "https")
        return folder / "trusted.pem"

    def take(self) -> list[Any]:
        """What it has accepted since the last call."""
        taken, self.accepted = self.accepted, []
        return [each.json for each in taken]


class _Posts(BaseHTTPRequestHandler):
    server: Inbox

    def do_POST(self) -> None:
        posted = Posted(self.path, self.headers, self.rfile.read(int(self.headers["Content-Length"])))
        self.server.tried.append(posted)
        if (reply := self.server.hook(posted)) is None:
            self.server.accepted.append(posted)
            reply = Reply(200, b"ok")
        with suppress(OSError):
            self.send_response_only(reply.status)
            for name, value in {**reply.headers, "Content-Length": str(len(reply.body))}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(reply.body)


@contextmanager
def inbox(prepare: Callable[[Inbox], object] = lambda made: None) -> Iterator[Inbox]:
    with Inbox() as server:
        prepare(server)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
