"""examples/consumer."""

import json
import runpy
import sqlite3
import sys
from contextlib import closing
from itertools import permutations
from pathlib import Path

import pytest
from harness import CLI, ROOT, Dev, aws, environment, eventually, run

EXAMPLE = ROOT / "examples/consumer"


def rows(folder: Path, query: str) -> list[tuple[str, ...]]:
    with closing(sqlite3.connect(folder / "consumer.sqlite")) as database:
        return database.execute(query).fetchall()


def payout(name: str, version: int, standing: str) -> dict[str, object]:
    state, funds = standing.split()
    return {"id": f"pyt_{name}", "reference": f"inv-{name}", "version": version, "state": state, "funds": funds}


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
    events = {"a": payout("a", 1, "succeeded settled"), "b": {}, "c": payout("c", 1, "succeeded settled")}
    bodies = {name: json.dumps({"id": name, "type": "payout.succeeded", "data": data}) for name, data in events.items()}
    records = [{"messageId": name, "body": body, "eventSourceARN": queue} for name, body in bodies.items()]

    response = runpy.run_path(str(EXAMPLE / "handler.py"))["handler"]({"Records": records})
    assert response == {"batchItemFailures": [{"itemIdentifier": name} for name in failed]}
    assert rows(tmp_path, "SELECT id FROM handled ORDER BY id") == [(name,) for name in handled]


@pytest.mark.parametrize(
    ("life", "is_paid"),
    [
        (["pending reserved", "succeeded settled"], True),
        (["pending reserved", "succeeded settled", "reversed released"], False),
        (["pending reserved", "failed released"], False),
        (["created reserved", "cancelled released"], False),
        (["failed released", "review released", "succeeded settled"], True),
        (["succeeded settled", "review settled"], True),
        (["succeeded settled", "review settled", "succeeded settled"], True),
    ],
)
def test_a_payout_ends_as_its_newest_event_says_in_any_order(life: list[str], is_paid: bool) -> None:
    example = runpy.run_path(str(EXAMPLE / "handler.py"))
    for order in permutations(payout("a", version, standing) for version, standing in enumerate(life, 1)):
        with closing(sqlite3.connect(":memory:")) as database:
            database.executescript(example["SCHEMA"])
            for data in order:
                example["apply_once"](
                    database, {"id": data["version"], "type": f"payout.{data['state']}", "data": data}
                )
            assert database.execute("SELECT * FROM paid_invoices").fetchall() == ([("inv-a",)] if is_paid else [])
            assert database.execute("SELECT state FROM payouts").fetchall() == [(life[-1].split()[0],)]
