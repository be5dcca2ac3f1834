"""A Lambda handler for settlehook's output queue. Your code goes in `apply`.

An event can arrive more than once, always under the same `id`. Recording that id in the same transaction as the
effect makes the effect happen once. SQLite stands in for your own database.
"""

import json
import logging
import os
import sqlite3
from contextlib import closing
from typing import Any

SCHEMA = """
    CREATE TABLE IF NOT EXISTS handled (id TEXT PRIMARY KEY);
    CREATE TABLE IF NOT EXISTS bank_entries (account_id TEXT NOT NULL, amount TEXT NOT NULL, currency TEXT);
    CREATE TABLE IF NOT EXISTS payouts (id TEXT PRIMARY KEY, version INTEGER NOT NULL, state TEXT NOT NULL);
    CREATE TABLE IF NOT EXISTS paid_invoices (reference TEXT NOT NULL);
"""


def apply(database: sqlite3.Connection, event: dict[str, Any]) -> None:
    """Your code. To have the event again later, raise."""
    data = event["data"]
    if event["type"] == "webhook.received" and data["entry"]:
        entry = data["entry"]
        row = (entry["account_id"], entry["amount"], entry.get("currency"))
        database.execute("INSERT INTO bank_entries VALUES (?, ?, ?)", row)
    elif event["type"].startswith("payout."):
        follow_payout(database, data)


def follow_payout(database: sqlite3.Connection, payout: dict[str, Any]) -> None:
    """No ending is final: a bank can return a paid payout, and a failed one can turn out to have been paid.

    Events also come in any order. Each holds the whole payout, so the one with the highest `version` is the truth.
    """
    seen = database.execute("SELECT version FROM payouts WHERE id = ?", (payout["id"],)).fetchone()
    if seen and seen[0] >= payout["version"]:
        return
    database.execute("REPLACE INTO payouts VALUES (?, ?, ?)", (payout["id"], payout["version"], payout["state"]))
    database.execute("DELETE FROM paid_invoices WHERE reference = ?", (payout["reference"],))
    if payout["funds"] == "settled":  # unlike `state`, this also says where the money is during a review
        database.execute("INSERT INTO paid_invoices VALUES (?)", (payout["reference"],))


def apply_once(database: sqlite3.Connection, event: dict[str, Any]) -> None:
    with database:  # commits both writes, or neither
        is_new = database.execute("INSERT INTO handled VALUES (?) ON CONFLICT DO NOTHING", (event["id"],)).rowcount
        if is_new:
            apply(database, event)


def handler(batch: dict[str, Any], _context: object = None) -> dict[str, list[dict[str, str]]]:
    """The event source mapping needs `FunctionResponseTypes: [ReportBatchItemFailures]`."""
    records, failed = batch["Records"], []
    with closing(sqlite3.connect(os.environ.get("DATABASE", "consumer.sqlite"))) as database:
        database.executescript(SCHEMA)
        for place, record in enumerate(records):
            try:
                apply_once(database, json.loads(record["body"]))
            except Exception:
                logging.exception("message %s failed", record["messageId"])
                if record["eventSourceARN"].endswith(".fifo"):
                    failed += records[place:]  # nothing on the ordered queue may overtake it
                    break
                failed.append(record)
    return {"batchItemFailures": [{"itemIdentifier": record["messageId"]} for record in failed]}
