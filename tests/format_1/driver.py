"""Runs the 0.1.0 binary, and keeps what was said to it and what it answered."""

import base64
import hashlib
import http.client
import json
import sqlite3
import subprocess
import threading
import time
from collections.abc import Callable
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

# These three are the test world's, so that it can take the folder over.
ADMIN = "admin-key"
SECRET = "5ec2e75ec2e75ec2e75ec2e75ec2e7ab"
DEPLOYMENT = "test"

Request = tuple[dict[str, str], bytes]


def until(is_done: Callable[[], object]) -> None:
    deadline = time.monotonic() + 60
    while not is_done():
        assert time.monotonic() < deadline, "the stack never got there"
        time.sleep(0.05)


class Receiver(BaseHTTPRequestHandler):
    """The user's endpoints and job handler. It also catches what `settlehook send` has signed."""

    last_signed: Request

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["content-length"]))
        if self.path.startswith("/webhooks/"):
            headers = {name: value for name, value in self.headers.items() if name not in ("host", "content-length")}
            Receiver.last_signed = (headers, body)
        is_stuck = self.path == "/handler" and b"stuck.txt" in body
        self.send_response(503 if is_stuck else {"/down": 503, "/gone": 410}.get(self.path, 200))
        self.send_header("content-length", "2")
        self.end_headers()
        self.wfile.write(b"{}")

    def log_message(self, *_: object) -> None:
        pass


class Release:
    def __init__(self, binary: Path, folder: Path, settings: str) -> None:
        self.binary, self.folder, self.data = binary, folder, folder / ".settlehook"
        self.webhooks: list[dict[str, Any]] = []
        self.calls: list[dict[str, Any]] = []
        self.answers: list[dict[str, Any]] = []

        receiver = ThreadingHTTPServer(("127.0.0.1", 0), Receiver)
        threading.Thread(target=receiver.serve_forever, daemon=True).start()
        self.receiver = f"http://127.0.0.1:{receiver.server_port}"
        lines = [line for line in settings.splitlines() if not line.endswith("# upgrade")]
        settings = "\n".join(lines).replace("https://handler.test/in", f"{self.receiver}/handler")
        (folder / "settlehook.toml").write_text(settings)
        (self.data / "secrets").mkdir(parents=True)
        (self.data / "secrets/secret").write_text(SECRET)
        (self.data / "deployment").write_text(DEPLOYMENT)

    def start(self) -> None:
        self.process = subprocess.Popen(
            [self.binary, "dev", "--sandbox", "--listen", "127.0.0.1:0"],
            cwd=self.folder,
            env={"SETTLEHOOK_API_KEY": ADMIN},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
        )
        assert self.process.stderr
        banner = self.process.stderr.readline()
        assert "listening on" in banner, banner
        self.address = urlsplit(banner.split()[4].rstrip(",")).netloc

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def exchange(self, method: str, path: str, headers: dict[str, str], body: bytes | None) -> tuple[int, bytes]:
        with closing(http.client.HTTPConnection(self.address, timeout=30)) as connection:
            connection.request(method, path, body, headers)
            response = connection.getresponse()
            return response.status, response.read()

    def call(self, method: str, path: str, body: object = None, key: str = ADMIN, once: str | None = None) -> Any:
        """`once` is an idempotency key. A call that has one is kept."""
        headers = {"authorization": f"Bearer {key}", "content-type": "application/json"}
        headers |= {"idempotency-key": once} if once else {}
        status, answer = self.exchange(method, path, headers, None if body is None else json.dumps(body).encode())
        assert status < 300, (method, path, status, answer)
        if once:
            first = {"status": status, "json": json.loads(answer)}
            self.calls.append({"key": key, "path": path, "body": body, "idempotency_key": once} | first)
        return json.loads(answer)

    def get(self, path: str) -> Any:
        return self.call("GET", path)

    def post(self, path: str, body: object, key: str = ADMIN, once: str | None = None) -> Any:
        return self.call("POST", path, body, key, once)

    def submit(self, kind: str, params: object, files: dict[str, str]) -> str:
        parts = {'name="kind"': kind, 'name="params"': json.dumps(params)}
        parts |= {f'name="files"; filename="{name}"': content for name, content in files.items()}
        body = "".join(f"--edge\r\nContent-Disposition: form-data; {it}\r\n\r\n{parts[it]}\r\n" for it in parts)
        headers = {"authorization": f"Bearer {ADMIN}", "content-type": "multipart/form-data; boundary=edge"}
        status, answer = self.exchange("POST", "/v1/jobs", headers, f"{body}--edge--\r\n".encode())
        assert status < 300, answer
        return str(json.loads(answer)["id"])

    def record(self, path: str, key: str = ADMIN) -> Any:
        """Keeps the answer to a GET: as JSON, or as a digest where it is a stored file."""
        status, answer = self.exchange("GET", path, {"authorization": f"Bearer {key}"}, None)
        is_file = status == 200 and urlsplit(path).path.endswith(("/body", "/payload", "/file", "/results", "/output"))
        content: dict[str, Any] = {"sha256": hashlib.sha256(answer).hexdigest()}
        content = content if is_file else {"json": json.loads(answer)}
        if status != 200:
            del content["json"]["message"]  # only the code is promised
        self.answers.append({"key": key, "path": path, "status": status} | content)
        return content.get("json")

    def record_list(self, path: str, key: str = ADMIN) -> list[Any]:
        page = self.record(path, key)
        assert page["next_cursor"] is None, f"{path} has outgrown one page"
        return list(page["data"])

    def sign(self, source: str, body: bytes) -> Request:
        command = ["send", "--source", source, "--body", "-", "--url", self.receiver]
        subprocess.run([self.binary, *command], cwd=self.folder, env={}, input=body, check=True, capture_output=True)
        return Receiver.last_signed

    def keep_webhook(self, source: str, request: Request, has_claim: bool = True) -> None:
        headers, body = request
        encoded = base64.b64encode(body).decode()
        self.webhooks.append({"source": source, "headers": headers, "body_base64": encoded, "has_claim": has_claim})

    def deliver(self, source: str, request: Request, has_claim: bool = True) -> None:
        """`has_claim` says that a retry of it is a duplicate."""
        status, answer = self.exchange("POST", f"/webhooks/{source}", *request)
        assert status < 300, (source, status, answer)
        self.keep_webhook(source, request, has_claim)

    def send(self, source: str, body: str, has_claim: bool = True) -> None:
        self.deliver(source, self.sign(source, body.encode()), has_claim)

    def on_queues(self, statement: str) -> list[Any]:
        with closing(sqlite3.connect(self.data / "queues.sqlite", isolation_level=None)) as database:
            return database.execute(statement).fetchall()

    def drain(self) -> None:
        until(lambda: not self.on_queues("SELECT id FROM messages WHERE queue = 'events'"))

    def break_queues(self) -> None:
        """From here on no function gets a message and nothing reaches the output, so new work stays in flight."""
        refuse = "BEGIN SELECT RAISE(ABORT, 'down'); END"
        self.on_queues(f"CREATE TRIGGER no_receives BEFORE UPDATE OF receives ON messages {refuse}")
        self.on_queues(f"CREATE TRIGGER no_output BEFORE INSERT ON messages WHEN new.queue = 'output' {refuse}")

    def mend_queues(self) -> None:
        self.on_queues("DROP TRIGGER no_receives")
        self.on_queues("DROP TRIGGER no_output")
