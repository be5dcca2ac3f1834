"""Holds `settlehook dev --sandbox` to its own OpenAPI document, with generated requests. Needs `cargo build`."""

import json
import os
import re
import subprocess
import sys
import time
import urllib.error
import urllib.request
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pytest

HERE = Path(__file__).parent
ROOT = HERE.parent.parent
BINARY = str(ROOT / "target/debug/settlehook")
KEY = "schema-check-admin-key"
SEED = os.environ.get("SCHEMA_SEED", "1")
EXAMPLES = os.environ.get("SCHEMA_EXAMPLES", "10")
# Valid input may be refused on its merits, so acceptance is not checked.
CHECKS = [
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_schema_conformance",
    "response_headers_conformance",
    "missing_required_header",
    "unsupported_method",
    "ignored_auth",
]
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def until(find: Callable[[], Any]) -> Any:
    deadline = time.monotonic() + 60
    while not (found := find()):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return found


class Stack:
    def __init__(self, folder: Path, log: Path) -> None:
        self.folder, self.log = folder, log
        self.url = until(lambda: re.search(r"listening on (http://127\.0\.0\.1:\d+)", log.read_text()))[1]

    def call(self, path: str, body: Any = None) -> Any:
        headers = {"Authorization": f"Bearer {KEY}", "Idempotency-Key": str(uuid.uuid4())}
        request = urllib.request.Request(self.url + path, body and json.dumps(body).encode(), headers)
        with DIRECT.open(request) as response:
            return json.load(response)

    def first(self, path: str, field: str = "id") -> Any:
        return until(lambda: self.call(path)["data"])[0][field]

    def run(self, line: str, stdin: str = "") -> int:
        env = {"SETTLEHOOK_URL": self.url, "SETTLEHOOK_API_KEY": KEY}
        return subprocess.run(
            [BINARY, *line.split()], cwd=self.folder, env=env, input=stdin, text=True, timeout=60
        ).returncode

    def send(self, amount: str) -> None:
        entry = {"event_id": "e", "account_id": "A", "amount": amount, "posted_at": "2026-07-15T14:03:00Z"}
        assert self.run("send --source bank-feed --body -", json.dumps(entry)) == 0

    def fill(self) -> dict[str, str]:
        """Makes one of everything, and returns their ids by the subject in their paths."""
        endpoint = self.call("/v1/endpoints", {"url": self.url + "/healthz"})["id"]
        self.call("/v1/accounts/seller/deposits", {"amount": "100", "currency": "USD"})
        terms = {"reference": "r", "account": "seller", "source": "stripe", "amount": "40", "currency": "USD"}
        payout = self.call("/v1/payouts", {**terms, "beneficiary": {"destination": "ba_1"}})["id"]
        self.send("1")
        self.send("2")
        self.first("/v1/payouts?state=succeeded")
        report = "provider_payout_id,reference,amount,currency,status,date\npo_1,other,5.00,USD,paid,2026-07-15\n"
        (self.folder / "report.csv").write_text(report)
        assert self.run("reconcile --source stripe report.csv") == 1, "it has a break"
        return {
            "accounts": "seller",
            "breaks": self.first("/v1/breaks"),
            "dead-letters": self.first("/v1/dead-letters"),
            "deliveries": self.first(f"/v1/endpoints/{endpoint}/deliveries"),
            "endpoints": endpoint,
            "events": self.first("/v1/events?source=bank-feed", "source_hash"),
            "jobs": self.call("/v1/jobs", {"kind": "export"})["id"],
            "keys": self.call("/v1/keys", {"client": "c", "role": "client", "name": "n"})["id"],
            "payouts": payout,
            "reports": self.first("/v1/reports"),
            "sources": "stripe",
        }


@pytest.fixture
def stack(tmp_path: Path) -> Iterator[Stack]:
    settings = (ROOT / "settlehook.toml").read_text() + '[deliveries]\nallow_networks = ["127.0.0.1/32"]\n'
    (tmp_path / "settlehook.toml").write_text(settings)
    log = tmp_path / "log"
    with log.open("w") as output:
        command = [BINARY, "dev", "--sandbox", "--listen", "127.0.0.1:0"]
        dev = subprocess.Popen(command, cwd=tmp_path, env={"SETTLEHOOK_API_KEY": KEY}, stdout=output, stderr=output)
    try:
        yield Stack(tmp_path, log)
    finally:
        dev.kill()
        dev.wait()
    assert not re.findall(r".*panicked at.*\n.*", log.read_text())


def test_generated_requests_get_the_documented_answers(stack: Stack) -> None:
    known = {"url": stack.url, "key_id": stack.first("/v1/keys"), "ids": stack.fill()}
    command = [sys.executable, "-m", "schemathesis.cli", "run", stack.url + "/openapi.json"]
    command += ["--header", f"Authorization: Bearer {KEY}", "--checks", ",".join(CHECKS), "--seed", SEED]
    command += ["--phases", "coverage,fuzzing", "--max-examples", EXAMPLES, "--generation-database", "none"]
    env = {"SCHEMATHESIS_HOOKS": str(HERE / "pins.py"), "SCHEMA_STACK": json.dumps(known)}
    assert subprocess.run(command, cwd=stack.folder, env=env).returncode == 0
    urls = {endpoint["url"] for endpoint in stack.call("/v1/endpoints")["data"]}
    assert urls == {stack.url + "/healthz"}, "the hooks did not pin every URL"


@pytest.mark.parametrize("at", ["-009999-01-02T01:59:59Z", "0000-01-01T00:00:00Z", "9999-12-30T22:00:00.999999999Z"])
def test_the_ends_of_time_are_answered_wherever_a_time_is_taken(stack: Stack, at: str) -> None:
    ids, tried = stack.fill(), 0
    stack.call("/v1/payouts/pause", {"reason": "so that recover runs"})
    others = {"source": "stripe", "reason": "r", "client": "c", "role": "client", "name": "n"}
    for template, methods in stack.call("/openapi.json")["paths"].items():
        path = template.replace("{id}", ids.get(template.removeprefix("/v1/").split("/")[0], "none"))
        for operation in methods.values():
            content = operation.get("requestBody", {}).get("content", {})
            body = content.get("application/json", {}).get("schema", {})
            required = {name: others.get(name, at) for name in body.get("required", [])}
            names = [it["name"] for it in operation["parameters"] if is_time(it["schema"])]
            calls: list[tuple[str, Any]] = [(f"{path}?{name}={at}", None) for name in names]
            calls += [(path, {**required, name: at}) for name, it in body.get("properties", {}).items() if is_time(it)]
            for call in calls:
                tried += 1
                try:
                    stack.call(*call)
                except urllib.error.HTTPError as refusal:
                    assert refusal.code < 500, (call, refusal.read())
    assert tried > 20


def is_time(schema: dict[str, object]) -> bool:
    return schema.get("format") == "date-time"
