"""Compares settlehook's ingest and consumer with three peers. Start it with ./run, which builds them first."""

import argparse
import os
import platform
import re
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import costs
from contenders import CONTENDERS, POWERTOOLS, Contender
from loopback import Failed
from payloads import new_events
from report import Measure, Report
from stand_in import StandIn
from trials import Subject, Trial

# By size in KB, smallest first, since a process's peak memory never falls.
EVENTS_PER_ROUND = {1: 200, 10: 100, 200: 20}
BATCHES = (1, 10)
FULL_BATCH = BATCHES[-1]
# Enough for V8 to have optimised the TypeScript peer.
WARM_UP_EVENTS = 2000
DELAY_S = 0.005

INGEST_COLD = Measure("Ingest, exec to first answer, CPU ms", times_less=8)
INGEST_WARM = Measure("Ingest, warm, CPU ms", times_less=2)
INGEST_PEAK = Measure("Ingest, peak MB", at_most=10)
CONSUMER_COLD, CONSUMER_WARM = (
    {n: Measure(f"Consumer, {state}, batch of {n}, CPU ms per event", times_less=5, rivals=POWERTOOLS) for n in BATCHES}
    for state in ("cold", "warm")
)
CONSUMER_PEAK = Measure("Consumer, peak MB")
DELAYED = Measure(f"Batch of {FULL_BATCH}, {DELAY_S * 1000:g} ms per AWS call, elapsed ms", times_less=5)
TABLE_CALLS = Measure("DynamoDB calls per event, busy", at_most=1.5)
LONE_TABLE_CALLS = Measure("DynamoDB calls for a lone event", at_most=1.5)
WRITE_UNITS = Measure("Write units per event, indexes included")
REQUEST_COST = Measure("Requests and logs, $ per million events")
STORAGE_COST = Measure("Storage, $ per million events per month")

SPEED = [
    INGEST_COLD,
    INGEST_WARM,
    INGEST_PEAK,
    *CONSUMER_COLD.values(),
    *CONSUMER_WARM.values(),
    CONSUMER_PEAK,
    DELAYED,
]
USAGE = [TABLE_CALLS, LONE_TABLE_CALLS, WRITE_UNITS, REQUEST_COST, STORAGE_COST]


class Pipeline:
    """One contender's warm ingest and consumer, which it first shows to refuse forgeries and drop duplicates."""

    def __init__(self, contender: Contender, aws: StandIn, running: ExitStack) -> None:
        self._contender, self._aws = contender, aws
        self._ingest = self._start("ingest", running)
        self._ingest.refuse_forgeries()
        self._consumer = self._start("consumer", running)
        self._carry(new_events(1, 1) * 2, 1)
        for batch in BATCHES:
            self._carry(new_events(WARM_UP_EVENTS // len(BATCHES), 1), batch)

    def measure_round(self, size_kb: int) -> list[tuple[Measure, float]]:
        return [*self._cold(size_kb), *self._warm(size_kb), *self._delayed(size_kb)]

    def _cold(self, size_kb: int) -> list[tuple[Measure, float]]:
        with ExitStack() as running:
            samples = [(INGEST_COLD, self._start("ingest", running).ingest(new_events(1, size_kb)).cpu_ms)]
        for batch in BATCHES:
            events = new_events(batch, size_kb)
            messages = self._ingest.ingest(events).traffic.queues["events"]
            with ExitStack() as running:
                trial = self._start("consumer", running).consume(events, messages, batch)
            samples.append((CONSUMER_COLD[batch], trial.cpu_ms))
            if batch == 1:
                samples.append((LONE_TABLE_CALLS, trial.traffic.calls_to("DynamoDB")))
        return samples

    def _warm(self, size_kb: int) -> list[tuple[Measure, float]]:
        trials = {batch: self._carry(new_events(EVENTS_PER_ROUND[size_kb], size_kb), batch) for batch in BATCHES}
        ingest, consumer = trials[FULL_BATCH]
        return [
            *((INGEST_WARM, trial.cpu_ms) for trial, _ in trials.values()),
            *((CONSUMER_WARM[batch], trial.cpu_ms) for batch, (_, trial) in trials.items()),
            (INGEST_PEAK, ingest.peak_mb),
            (CONSUMER_PEAK, consumer.peak_mb),
            (TABLE_CALLS, consumer.traffic.calls_to("DynamoDB") / consumer.events),
            (WRITE_UNITS, consumer.traffic.write_units / consumer.events),
            (REQUEST_COST, costs.requests(ingest, consumer, FULL_BATCH)),
            (STORAGE_COST, costs.monthly_storage(consumer)),
        ]

    def _delayed(self, size_kb: int) -> list[tuple[Measure, float]]:
        _, consumer = self._carry(new_events(3 * FULL_BATCH, size_kb), FULL_BATCH, DELAY_S)
        return [(DELAYED, consumer.duration_ms)]

    def _start(self, function: str, running: ExitStack) -> Subject:
        return Subject(self._contender, running.enter_context(self._contender.start(function, self._aws)), self._aws)

    def _carry(self, events: list[str], batch: int, delay_s: float = 0) -> tuple[Trial, Trial]:
        ingest = self._ingest.ingest(events)
        self._aws.delay_s = delay_s
        consumer = self._consumer.consume(events, ingest.traffic.queues["events"], batch)
        self._aws.delay_s = 0
        return ingest, consumer


def machine() -> str:
    processor = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()) or [platform.machine()]
    rust, node = (
        subprocess.check_output([tool, "--version"], text=True).split(" (")[0].strip() for tool in ("rustc", "node")
    )
    return (
        f"{processor[0]}, {os.cpu_count()} cores, load {os.getloadavg()[1]:.1f}; "
        f"{rust}, Python {platform.python_version()}, Node {node}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/lambda/run", description=__doc__)
    parser.add_argument("--rounds", type=int, default=9, choices=range(1, 100), metavar="1-99", help="default: 9")
    rounds, report, sizes_kb = parser.parse_args().rounds, Report(), list(EVENTS_PER_ROUND)
    with ExitStack() as running:
        aws = StandIn(Path(running.enter_context(tempfile.TemporaryDirectory())))
        pipelines = {contender: Pipeline(contender, aws, running) for contender in CONTENDERS}
        for size_kb in sizes_kb:
            print(f"Measuring {size_kb} KB events", file=sys.stderr)
            # Contenders take turns, so that whatever else the machine does falls on all alike.
            for contender in CONTENDERS * rounds:
                for measure, sample in pipelines[contender].measure_round(size_kb):
                    report.add(measure, size_kb, contender, sample)
    print(f"Medians of {rounds} rounds on loopback, not on AWS. {machine()}.")
    print(f"\n{report.table(SPEED, sizes_kb)}\n\n{report.table(USAGE, sizes_kb)}")
    print("\nIn the consumer's CPU rows, the best peer is the better Powertools consumer.")


if __name__ == "__main__":
    try:
        main()
    except Failed as failure:
        sys.exit(str(failure))
