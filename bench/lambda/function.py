"""One function's process, under a Lambda Runtime API of its own."""

import json
import queue
import re
import subprocess
import tempfile
import time
import uuid
from pathlib import Path
from typing import Any, Self

from loopback import Failed, Reply, Request, Server

TIMEOUT_S = 30


class Function:
    def __init__(self, command: list[str], environment: dict[str, str]) -> None:
        self._name = " ".join(command)
        self._events: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._calls: queue.SimpleQueue[tuple[Request, float]] = queue.SimpleQueue()
        self._server = Server(self._answer)
        self._folder = tempfile.TemporaryDirectory()
        log = Path(self._folder.name, "log")
        with log.open("ab") as output:
            environment = {**environment, "AWS_LAMBDA_RUNTIME_API": self._server.address}
            self._process = subprocess.Popen(
                command, env=environment, cwd=self._folder.name, stdout=output, stderr=output
            )
        self._log = log.open()
        self._is_waiting = False
        self.last_duration_ms = 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.wait()
        self._events.put(None)
        self._server.close()
        self._log.close()
        self._folder.cleanup()

    def invoke(self, event: bytes) -> Any:
        """Returns the answer once the function has asked for its next event, which is when Lambda would freeze it."""
        if not self._is_waiting:
            self._expect("/next")
        started = time.perf_counter()
        self._events.put(event)
        response, answered = self._expect("/response")
        self.last_duration_ms = (answered - started) * 1000
        self._expect("/next")
        self._is_waiting = True
        return json.loads(response.body)

    def cpu_ms(self) -> float:
        """User and system time since exec, over all threads, from the scheduler's nanosecond count."""
        # The count lags while a thread is still running.
        time.sleep(0.005)
        # What clock_getcpuclockid(3) returns on Linux. Python has no binding for it.
        return time.clock_gettime(~self._process.pid << 3 | 2) * 1000

    def peak_mb(self) -> float:
        status = Path(f"/proc/{self._process.pid}/status").read_text()
        return int(re.findall(r"VmHWM:\s+(\d+) kB", status)[0]) * 1024 / 1e6

    def take_log(self) -> str:
        return self._log.read()

    def _expect(self, ending: str) -> tuple[Request, float]:
        try:
            request, at = self._calls.get(timeout=TIMEOUT_S)
        except queue.Empty:
            raise Failed(f"{self._name} never called {ending}:\n{self.take_log()[-2000:]}") from None
        if not request.path.endswith(ending):
            raise Failed(f"{self._name} called {request.path}: {request.body[:2000]!r}")
        return request, at

    def _answer(self, request: Request) -> Reply:
        self._calls.put((request, time.perf_counter()))
        if request.method == "POST":
            return Reply(202, b'{"status":"OK"}', {"Content-Type": "application/json"})
        event = self._events.get()
        if event is None:
            raise ConnectionAbortedError
        headers = {
            "Content-Type": "application/json",
            "Lambda-Runtime-Aws-Request-Id": str(uuid.uuid4()),
            "Lambda-Runtime-Deadline-Ms": str(int((time.time() + TIMEOUT_S) * 1000)),
            "Lambda-Runtime-Invoked-Function-Arn": "arn:aws:lambda:us-east-1:123456789012:function:bench",
            "Lambda-Runtime-Trace-Id": f"Root=1-{int(time.time()):x}-{uuid.uuid4().hex[:24]};Sampled=0",
        }
        return Reply(200, event, headers)
