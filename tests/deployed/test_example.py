"""examples/consumer."""

import json
import runpy
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest
from harness import CLI, ROOT, Dev, aws, environment, eventually, run

EXAMPLE = ROOT / "examples/consumer"


def rows(folder: Path, query: str) -> list[tuple[str, ...]]:
    with closing(sqlite3.connect(folder / "consumer.sqlite")) as database:
        return database.execute(query).fetchall()


def test_each_event_has_one_effect_though_it_comes_twice(dev: Dev, tmp_path: Path) -> None:
    env = environment(dev.aws_url) | {"SETTLEHOOK_URL": dev.cli.url, "SETTLEHOOK_API_KEY": dev.cli.key}
    run(CLI, "send", "--source", "bank-feed", env=env, cwd=tmp_path)
    dev.cli.pay("inv-1")
    eventually(lambda: "payout.succeeded" in run(CLI, "output", env=env))
    for message in run(CLI, "output", env=env).splitlines():
        aws("sqs", dev.aws_url).send_message(QueueUrl=f"{dev.aws_url}/queues/output", MessageBody=message)

    run(sys.executable, EXAMPLE / "run_local.py", "--endpoint", dev.aws_url, env=env, cwd=tmp_path)
    assert rows(tmp_path, "SELECT * FROM bank_entries") == [("ACC-1042", "1250.50", "USD")]
    assert rows(tmp_path, "SELECT * FROM paid_invoices") == [("inv-1",)]
    assert run(CLI, "output", env=env) == ""


@pytest.mark.parametrize(("queue", "failed", "handled"), [("output", "b", "ac"), ("ordered.fifo", "bc", "a")])
def test_a_failed_event_is_reported_and_not_recorded(
    queue: str, failed: str, handled: str, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.chdir(tmp_path)
    events = {"a": {"reference": "inv-a"}, "b": {}, "c": {"reference": "inv-c"}}
    bodies = {name: json.dumps({"id": name, "type": "payout.succeeded", "data": data}) for name, data in events.items()}
    records = [{"messageId": name, "body": body, "eventSourceARN": queue} for name, body in bodies.items()]

    response = runpy.run_path(str(EXAMPLE / "handler.py"))["handler"]({"Records": records})
    assert response == {"batchItemFailures": [{"itemIdentifier": name} for name in failed]}
    assert rows(tmp_path, "SELECT id FROM handled ORDER BY id") == [(name,) for name in handled]
