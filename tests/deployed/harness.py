"""Starts the programs under test, on loopback and with dummy AWS credentials."""

import hmac
import json
import os
import shutil
import signal
import socket
import subprocess
import time
import urllib.error
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import boto3

T = TypeVar("T")
Env = dict[str, str]

ROOT = Path(__file__).resolve().parents[2]
BUILT = ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "debug"
CLI = BUILT / "settlehook"
REGION = "us-east-1"


def environment(endpoint: str) -> Env:
    """The caller's own, with nothing left in it that could reach a real account or Docker."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith(("AWS_", "SETTLEHOOK_"))}
    return kept | {
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": "test",
        "AWS_DEFAULT_REGION": REGION,
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "SAM_CLI_TELEMETRY": "0",
        "DOCKER_HOST": "unix:///nonexistent",
    }


def aws(service: str, endpoint: str) -> Any:
    return boto3.client(service, REGION, endpoint_url=endpoint, aws_access_key_id="test", aws_secret_access_key="test")


def tool(name: str) -> Path:
    found = shutil.which(name)
    assert found, f"{name} is not on PATH; `.ci/run deployed` installs it and runs these tests"
    return Path(found)


def run(*command: object, env: Env, cwd: Path = ROOT) -> str:
    done = subprocess.run(list(map(str, command)), env=env, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, f"{command}\n{done.stdout}\n{done.stderr}"
    return done.stdout


def local_schema() -> Any:
    return json.loads(run(BUILT / "examples/table_definition", env={}))


def eventually(check: Callable[[], T | None], within_s: float = 60) -> T:
    deadline = time.monotonic() + within_s
    while not (found := check()):
        assert time.monotonic() < deadline, f"still nothing after {within_s} s"
        time.sleep(0.5)
    return found


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])


@contextmanager
def serving(port: int, *command: object, env: Env, log: Path) -> Iterator[None]:
    with log.open("w") as output:
        process = subprocess.Popen(
            list(map(str, command)), env=env, cwd=log.parent, stdout=output, stderr=output, start_new_session=True
        )

    def is_listening() -> bool:
        assert process.poll() is None, log.read_text()
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    try:
        eventually(is_listening)
        yield
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)  # the group holds the functions that it started
        process.wait()


def post(url: str, body: str, headers: dict[str, str]) -> tuple[int, Any]:
    request = urllib.request.Request(url, body.encode(), {"content-type": "application/json"} | headers)
    try:
        response = urllib.request.urlopen(request, timeout=60)
    except urllib.error.HTTPError as refusal:
        response = refusal
    with response:
        return response.status, json.load(response)


def bank_entry(event_id: str, **more: object) -> str:
    entry = {"event_id": event_id, "account_id": "ACC-1", "amount": "12.50", "posted_at": "2026-07-15T14:03:00Z"}
    return json.dumps(entry | more)


def signed(body: str, secret: str) -> dict[str, str]:
    now = str(int(time.time()))
    return {"x-timestamp": now, "x-signature": hmac.digest(secret.encode(), f"{now}.{body}".encode(), "sha256").hex()}


@dataclass
class Operator:
    """The CLI, pointed at one stack."""

    url: str
    key: str

    def __call__(self, command: str) -> Any:
        env = environment(self.url) | {"SETTLEHOOK_URL": self.url, "SETTLEHOOK_API_KEY": self.key}
        return json.loads(run(CLI, *command.split(), "--json", env=env))

    def rows(self, command: str) -> Any:
        return self(command)["data"]

    def decisions(self, event_id: str, count: int) -> list[str]:
        """Waits until the event has `count` decisions."""

        def decided() -> list[str] | None:
            for event in self.rows("events list"):
                if event["event_id"] == event_id:
                    decisions = self(f"events show {event['source_hash']}")["decisions"]
                    return sorted(each["match_decision"] for each in decisions) if len(decisions) >= count else None
            return None

        return eventually(decided)

    def pay(self, reference: str) -> str:
        """Funds an account named as `reference` with 100 USD, and pays 40 out of it."""
        self(f"ledger deposit {reference} 100.00 USD")
        terms = "--source stripe --amount 40.00 --currency USD --to destination=ba_1"
        return str(self(f"payouts create --reference {reference} --account {reference} {terms}")["id"])


@dataclass
class Dev:
    """A running `settlehook dev --sandbox --aws-listen`."""

    cli: Operator
    aws_url: str
    data: Path


@contextmanager
def dev_stack(folder: Path, more_settings: str = "") -> Iterator[Dev]:
    (folder / "settlehook.toml").write_text((ROOT / "settlehook.toml").read_text() + more_settings)
    api, endpoints, key = free_port(), free_port(), "an-admin-key-for-these-tests-alone"
    dev = Dev(Operator(f"http://127.0.0.1:{api}", key), f"http://127.0.0.1:{endpoints}", folder / ".settlehook")
    listen = ["--listen", f"127.0.0.1:{api}", "--aws-listen", f"127.0.0.1:{endpoints}"]
    command = [CLI, "dev", "--sandbox", *listen]
    env = environment(dev.aws_url) | {"SETTLEHOOK_API_KEY": key}
    with serving(endpoints, *command, env=env, log=folder / "dev.log"):
        yield dev
