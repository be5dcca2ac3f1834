"""Makes stored.zip: what release 0.1.0 (commit d3a54a1) stores, what was sent to it, and what it answered."""

import argparse
import json
import sqlite3
import tempfile
import time
import zipfile
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import bodies
from bodies import entry
from driver import Release, until

HERE = Path(__file__).parent
WHY = {"reason": "for the fixture"}
TEN_MINUTES_MS = 600_000
Keys = dict[str, str]


def make_keys(stack: Release) -> Keys:
    def make(name: str, role: str, client: str = "default") -> Any:
        return stack.post("/v1/keys", {"name": name, "role": role, "client": client})

    keys = {role: make(role, role)["key"] for role in ("client", "auditor", "operator", "admin")}
    revoked = make("revoked", "client")
    stack.call("DELETE", f"/v1/keys/{revoked['id']}")
    others = {"approver": make("approver", "operator"), "acme": make("acme", "client", "acme"), "revoked": revoked}
    return keys | {name: made["key"] for name, made in others.items()}


def send_events(stack: Release, private_keys: bodies.PrivateKeys) -> None:
    for source in bodies.FROM_VECTORS.split():
        for body in bodies.from_vectors(source):
            stack.send(source, body)
            stack.drain()
    for source, more in bodies.MORE.items():
        for body in more:
            stack.send(source, body)
    for body in bodies.WISE:
        stack.deliver("wise", private_keys.wise(body.encode()))
    for body in bodies.PLAID:
        stack.deliver("plaid", private_keys.plaid(body.encode()), has_claim=False)
    stack.send("modern-treasury", bodies.ERASED)
    stack.send("shadow", entry("in-shadow"))
    stack.send("feed", entry("large", note="0123456789" * 75_000))
    for event_id in ("repeated", "repeated", "reused", "disputed"):
        stack.send("feed", entry(event_id))
    for account, number in (("A", 1), ("A", 3), ("B", 1), ("B", 3)):
        stack.send("ordered", entry(f"{account}{number}", account_id=account, sequence_no=number))
        stack.drain()
    assert not stack.get("/v1/dead-letters")["data"]
    events = stack.get("/v1/events?source=modern-treasury")["data"]
    personal = next(event for event in events if "erase-me" in event["event_id"])
    stack.post(f"/v1/events/{personal['source_hash']}/erase", WHY)


def make_dead_letters(stack: Release) -> None:
    def letter(body: str) -> str:
        stack.send("feed", body, has_claim=False)
        stack.drain()
        newest = max(stack.get("/v1/dead-letters")["data"], key=lambda it: datetime.fromisoformat(it["created_at"]))
        return f"/v1/dead-letters/{newest['id']}"

    stack.post(f"{letter(entry('reused', '2.00'))}/apply", WHY)
    discarded = letter(entry("unreadable", "twelve"))
    stack.post(f"{discarded}/discard", WHY)
    stack.post(f"{discarded}/erase", WHY)
    letter(entry("disputed", "3.00"))
    letter(entry("naive", posted_at="2026-07-15T14:03:00"))


def terms(source: str, reference: str) -> dict[str, Any]:
    beneficiary = {"fund_account_id": "fa_1"} if source == "razorpay" else {"destination": "ba_1"}
    money = {"amount": "40.00", "currency": "INR" if source == "razorpay" else "USD"}
    return {"reference": reference, "account": "seller", "source": source, "beneficiary": beneficiary} | money


def tell_sandbox(stack: Release, source: str, script: dict[str, Any]) -> None:
    usual = {"outcome": "paid", "step_ms": 300, "fee": 0, "webhooks": "deliver", "creates": []}
    stack.call("PUT", f"/sandbox/{source}/control", usual | script)


def pay(stack: Release, key: str, asked: dict[str, Any], state: str, **script: Any) -> str:
    """Returns the payout's path once it is in `state`."""
    tell_sandbox(stack, asked["source"], script)
    path = f"/v1/payouts/{stack.post('/v1/payouts', asked, key, once=asked['reference'].strip())['id']}"
    until(lambda: stack.get(path)["state"] == state)
    return path


def make_entries(stack: Release, keys: Keys) -> None:
    deposits = "/v1/accounts/seller/deposits"
    stack.post(deposits, {"amount": "1000", "currency": "USD"}, keys["operator"], once="dollars")
    stack.post(deposits, {"amount": "1000.50", "currency": "INR"}, once="rupees")
    stack.post(f"{deposits}?client=acme", {"amount": "100", "currency": "USD"}, once="dollars")
    mistake = stack.post(deposits, {"amount": "7", "currency": "USD"}, once="mistake")
    stack.post("/v1/accounts/seller/corrections", {"entry": mistake["id"]} | WHY, once="correction")


def end_payouts(stack: Release, keys: Keys) -> None:
    client = keys["client"]
    for reference in ("paid", "misreported", "unreported"):
        pay(stack, client, terms("stripe", reference), "succeeded")
    pay(stack, client, terms("stripe", "failed"), "failed", outcome="failed")
    pay(stack, client, terms("stripe", "rejected"), "failed", creates=["reject"])
    pay(stack, client, terms("stripe", "returned"), "reversed", outcome="returned", step_ms=1000)
    pay(stack, client, terms("razorpay", "with-fee"), "succeeded", fee=590)
    pay(stack, client, terms("razorpay", "returned-with-fee"), "reversed", outcome="returned", fee=590, step_ms=1000)

    ruling = {"outcome": "failed", "evidence": "ticket 7"} | WHY
    ruled, proposed = (
        pay(stack, keys["acme"], terms("impatient", reference), "review", creates=["stored-error"])
        for reference in ("ruled", "proposed")
    )
    stack.post(f"{ruled}/resolve", ruling, keys["operator"], once="first ruling")
    stack.post(f"{ruled}/approve", WHY, keys["approver"], once="approval")
    stack.post(f"{proposed}/resolve", ruling, keys["operator"], once="second ruling")


def report(*rows: str) -> dict[str, str]:
    return {"payouts.csv": "\n".join(["reference,amount,currency,status", *rows, ""])}


def run_jobs(stack: Release) -> None:
    def finish(job: str) -> None:
        until(lambda: stack.get(f"/v1/jobs/{job}")["status"] in ("completed", "failed"))

    today = datetime.now(UTC).date().isoformat()
    rows = ["paid,40.00,USD,paid", "misreported,4.00,USD,paid", "stranger,10.00,USD,paid", "other,11.00,USD,paid"]
    finish(stack.submit("reconcile", {"source": "razorpay", "day": today}, {}))
    finish(stack.submit("reconcile", {"source": "stripe", "first_day": today, "last_day": today}, report(*rows)))
    stranger = next(it for it in stack.get("/v1/breaks")["data"] if "stranger" in it["detail"])
    stack.post(f"/v1/breaks/{stranger['id']}/close", WHY)
    finish(stack.submit("reconcile", {"source": "stripe"}, {"nonsense.csv": "no,such\ncolumns,here\n"}))
    finish(stack.submit("export", {}, {}))
    finish(stack.submit("identity", {"country": "DE"}, {"passport.txt": "a passport"}))
    stack.call("DELETE", f"/v1/jobs/{stack.submit('identity', {}, {'stuck.txt': 'never read'})}")
    half_done = stack.submit("identity", {}, {"first.txt": "one", "stuck.txt": "two"})
    until(lambda: stack.get(f"/v1/jobs/{half_done}")["status"] == "processing")


def start_payouts(stack: Release, keys: Keys) -> None:
    client, slowly = keys["client"], {"step_ms": TEN_MINUTES_MS, "webhooks": "drop"}
    connected = terms("stripe", "connected") | {"beneficiary": {"account": "acct_1", "destination": "ba_2"}}
    pay(stack, client, connected, "pending", **slowly)
    pay(stack, client, terms("razorpay", "pending"), "pending", fee=590, **slowly)
    for fault in ("lose-reply", "lose-request"):
        pay(stack, client, terms("stripe", fault), "submitted", creates=[fault], **slowly)
        time.sleep(0.5)  # it is `submitted` just before the call that must meet the fault

    headers = {"authorization": "Bearer sk_test_sandbox", "idempotency-key": "by hand"}
    _, made = stack.exchange(
        "POST", "/sandbox/stripe/v1/payouts", headers, b"amount=4000&currency=usd&destination=ba_1"
    )
    adoption = terms("stripe", "adopted") | {"provider_payout_id": json.loads(made)["id"]} | WHY
    stack.post("/v1/payouts/adopt", adoption, keys["operator"], once="adoption")

    stack.post("/v1/payouts/pause", {"source": "razorpay"} | WHY, keys["operator"])
    pay(stack, client, terms("razorpay", "trailing-space "), "created")
    pay(stack, keys["operator"], terms("razorpay", "by-an-operator"), "created")
    stack.post(f"{pay(stack, client, terms('razorpay', 'cancelled'), 'created')}/cancel", WHY, client, once="cancel")


def register(stack: Release, name: str, *events: str) -> Any:
    return stack.post("/v1/endpoints", {"url": f"{stack.receiver}/{name}", "events": events, "description": name})


def fail_deliveries(stack: Release) -> Any:
    down = register(stack, "down", "webhook.received")
    register(stack, "gone", "webhook.received")
    stack.send("feed", entry("undelivered"))
    time.sleep(1)
    stack.send("feed", entry("undelivered-large", note="0123456789" * 4000))
    return down


def leave_on_queues(stack: Release, keys: Keys) -> None:
    time.sleep(3)  # the fast paths finish
    stack.break_queues()
    for source, body in bodies.QUEUED.items():
        stack.send(source, body)
    stack.send("feed", entry("repeated"))
    stack.send("feed", entry("queued-large", note="9876543210" * 75_000))
    stack.send("ordered", entry("A2", account_id="A", sequence_no=2))
    pay(stack, keys["client"], terms("stripe", "queued"), "created")
    stack.submit("export", {}, {})
    stack.submit("reconcile", {"source": "razorpay"}, report("with-fee,40.00,INR,paid"))
    time.sleep(2)  # the poller rolls the last entry up


def record_events(stack: Release) -> None:
    for source in stack.record_list("/v1/sources"):
        stack.record(f"/v1/sources/{source['name']}/deliveries")
        for event in stack.record_list(f"/v1/events?source={source['name']}"):
            shown = stack.record(f"/v1/events/{event['source_hash']}")
            stack.record(f"/v1/events/{event['source_hash']}/body")
            if event.get("payout_id"):  # the sandbox sent it
                stack.keep_webhook(source["name"], stack.sign(source["name"], shown["body"].encode()))
    for state in ("open", "redriven", "discarded"):
        for letter in stack.record_list(f"/v1/dead-letters?state={state}"):
            stack.record(f"/v1/dead-letters/{letter['id']}")


def record_money(stack: Release, now: str) -> None:
    for payout in stack.record_list("/v1/payouts"):
        for observation in stack.record(f"/v1/payouts/{payout['id']}")["observations"]:
            stack.record(f"/v1/payouts/{payout['id']}/payload?version={observation['version']}")
    for path in ("/v1/payouts/pauses", "/v1/payouts?reference=trailing-space%20", "/v1/accounts", "/v1/ledger/entries"):
        stack.record_list(path)
    stack.record(f"/v1/ledger/trial-balance?as_of={now}")
    for client, currency in (("default", "USD"), ("default", "INR"), ("acme", "USD")):
        stack.record(f"/v1/accounts/seller?client={client}")
        stack.record_list(f"/v1/accounts/seller/statement?client={client}&currency={currency}")
    for each in stack.record_list("/v1/reports"):
        for part in ("", "/file", "/results"):
            stack.record(f"/v1/reports/{each['id']}{part}")
    for state in ("open", "timing", "closed"):
        for each in stack.record_list(f"/v1/breaks?state={state}"):
            stack.record(f"/v1/breaks/{each['id']}")


def record_the_rest(stack: Release, keys: Keys) -> None:
    for job in stack.record_list("/v1/jobs"):
        stack.record(f"/v1/jobs/{job['id']}")
        if job["status"] == "completed" and job["kind"] != "identity":
            stack.record(f"/v1/jobs/{job['id']}/output")
    for endpoint in stack.record_list("/v1/endpoints"):
        stack.record(f"/v1/endpoints/{endpoint['id']}")
        for delivery in stack.record_list(f"/v1/endpoints/{endpoint['id']}/deliveries"):
            stack.record(f"/v1/deliveries/{delivery['id']}")
    for path in ("/v1/keys", "/v1/audit", "/v1/jobs/secrets"):
        stack.record_list(path)
    for key in keys.values():
        stack.record("/v1/payouts?state=review", key)
        stack.record("/v1/keys", key)


def pack(stack: Release, recorded: dict[str, Any]) -> None:
    for name in ("table.sqlite", "queues.sqlite"):
        with closing(sqlite3.connect(stack.data / name)) as database:
            database.execute("VACUUM")
    with zipfile.ZipFile(HERE / "stored.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=9) as archive:
        archive.writestr("recorded.json", json.dumps(recorded, indent=1))
        for path in sorted(stack.data.rglob("*")):
            if path.is_file():
                archive.write(path, Path("data") / path.relative_to(stack.data))


def fill(stack: Release, private_keys: bodies.PrivateKeys) -> dict[str, Any]:
    assert stack.get("/healthz")["version"] == "0.1.0"
    keys = make_keys(stack)
    up = register(stack, "up", "payout.succeeded", "payout.created", "job.completed")
    send_events(stack, private_keys)
    make_dead_letters(stack)
    make_entries(stack, keys)
    end_payouts(stack, keys)
    run_jobs(stack)
    start_payouts(stack, keys)
    down = fail_deliveries(stack)
    leave_on_queues(stack, keys)

    now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    record_events(stack)
    record_money(stack, now)
    record_the_rest(stack, keys)
    return {
        "killed_at": datetime.now(UTC).isoformat(),
        "keys": keys,
        "endpoint_secrets": {"/up": up["secret"], "/down": down["secret"]},
        "webhooks": stack.webhooks,
        "calls": stack.calls,
        "answers": stack.answers,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path, help="settlehook 0.1.0")
    with tempfile.TemporaryDirectory() as folder:
        stack = Release(parser.parse_args().binary.resolve(), Path(folder), (HERE / "settings.toml").read_text())
        private_keys = bodies.PrivateKeys(Path(folder), stack.data / "secrets")
        stack.start()
        try:
            recorded = fill(stack, private_keys)
        finally:
            stack.kill()
        stack.mend_queues()
        print("Left on the queues:", dict(stack.on_queues("SELECT queue, count(*) FROM messages GROUP BY queue")))
        pack(stack, recorded)


if __name__ == "__main__":
    main()
