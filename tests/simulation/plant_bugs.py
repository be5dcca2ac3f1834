"""Plants one bug at a time in a copy of the tree, and reports whether the simulation catches it.

Usage: python3 tests/simulation/plant_bugs.py [SEEDS]. It exits 1 if a bug survives.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
COPY = ROOT / "target/planted"

# What the bug is, its file under shared/src, the code that it replaces, and the bug.
BUGS = [
    (
        "The claim is written before its effect",
        "events/apply.rs",
        "match stack.store.write(&writes).await? {",
        "match match stack.store.write(&writes[..1]).await? {"
        " Outcome::Written if writes.len() > 1 => stack.store.write(&writes[1..]).await?, first => first } {",
    ),
    (
        "Our own redelivery is taken for a duplicate",
        "events/apply.rs",
        "if claim.is_same_delivery(event) {",
        "if claim.is_same_delivery(event) && false {",
    ),
    (
        "The claim has no condition",
        "events/event.rs",
        "Condition::Lapsed(CLAIMED_UNTIL, self.received_at)",
        "Condition::Always",
    ),
    (
        "Ingest answers 2xx when the send fails",
        "webhooks/envelope.rs",
        "platform.queues.send(Queue::Events, self.seal(&*platform.blobs, body).await?.into()).await",
        "platform.queues.send(Queue::Events, self.seal(&*platform.blobs, body).await?.into()).await.or(Ok(()))",
    ),
    (
        "A conflict is taken for a duplicate",
        "events/apply.rs",
        "if claim.fingerprint == event.fingerprint {",
        "if claim.event_id == event.event_id {",
    ),
    (
        "A resend has a new key",
        "payouts/check.rs",
        "(NextCall::Send, Some(stored)) => Some(stored),",
        "(NextCall::Send, Some(mut stored)) => { stored.headers[1].1 = stack.host.random_id(); Some(stored) }",
    ),
    (
        "Resending goes on after the provider forgets the key",
        "payouts/rules/schedule.rs",
        "timing.key_life / 6 * 5",
        "timing.key_life * 5",
    ),
    (
        "A timeout releases the funds",
        "payouts/rules/evidence.rs",
        "Finding::Rejected { detail } if is_submit =>",
        "Finding::Rejected { detail } | Finding::Unknown { detail } if is_submit =>",
    ),
    (
        "A rejection speaks for every attempt",
        "payouts/rules/evidence.rs",
        "if self.payout.may_exist_at_provider() ||",
        "if self.payout.provider_payout_id.is_some() ||",
    ),
    (
        '"Not found" releases the funds',
        "payouts/rules/evidence.rs",
        'self.say("not found at the provider, which proves nothing");',
        'self.take_back(ClosedBy::NeverMade); self.say("not found");',
    ),
    (
        "A payout is written without its version condition",
        "payouts/commit.rs",
        "Condition::Version(before.version)",
        "if before.version == 0 { Condition::Absent } else { Condition::Always }",
    ),
    (
        "The balance has no guard",
        "ledger/entry.rs",
        "if available < Decimal::ZERO {",
        "if available < Decimal::MIN {",
    ),
    (
        "A payout's events are published without being staged",
        "payouts/commit.rs",
        "writes.extend(announcement.write(now + PUBLISH_GRACE));",
        "",
    ),
    (
        "The ordering cursor is written without its version condition",
        "events/ordering/mod.rs",
        "Condition::Version(cursor.version)",
        "Condition::Always",
    ),
    (
        "A job is written without its fence",
        "jobs/commit.rs",
        "Condition::Version(job.version)",
        "Condition::Always",
    ),
]


def simulate(seeds: str) -> str | None:
    """What broke, if anything did."""
    command = ["cargo", "test", "--package", "settlehook", "--test", "integration", "promises_hold"]
    env = os.environ | {"SIM_SEEDS": seeds, "CARGO_TARGET_DIR": str(COPY / "target")}
    done = subprocess.run(command, cwd=COPY, env=env, capture_output=True, text=True, check=False)
    if done.returncode == 0:
        return None
    broken = re.search(r"^seed \d+ failed: .{1,110}", done.stdout, re.MULTILINE)
    if not broken:
        sys.exit(f"the simulation did not run to a verdict:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
    return broken[0]


def main() -> None:
    seeds, survivors = (sys.argv[1:] or ["0..400"])[0], 0
    junk = shutil.ignore_patterns("target", ".*", "node_modules")
    # Not with their times, or cargo would take a file that an earlier run had changed for one it has built.
    shutil.copytree(ROOT, COPY, ignore=junk, dirs_exist_ok=True, copy_function=shutil.copy)
    for name, file, right, wrong in BUGS:
        path = COPY / "shared/src" / file
        code = path.read_text()
        if code.count(right) != 1:
            sys.exit(f"{file} no longer has exactly one place for: {name}")
        path.write_text(code.replace(right, wrong))
        try:
            broken = simulate(seeds)
        finally:
            path.write_text(code)
        survivors += broken is None
        print(f"| {name} | {broken or 'NOT CAUGHT'} |", flush=True)
    sys.exit(survivors > 0)


if __name__ == "__main__":
    main()
