"""Gives a function work, and reports what it took only after checking that the work was done."""

import json
import statistics
from dataclasses import dataclass

from contenders import Contender
from function import Function
from loopback import Failed
from payloads import http_request, new_events, sqs_batches
from stand_in import StandIn, Traffic, attribute_bytes


@dataclass
class Trial:
    events: int
    cpu_ms: float
    """Per event. A function's first trial includes its start."""
    duration_ms: float
    """Of the median invocation."""
    peak_mb: float
    traffic: Traffic
    log: str


class Subject:
    """One running function of one contender."""

    def __init__(self, contender: Contender, function: Function, aws: StandIn) -> None:
        self._contender, self._function, self._aws = contender, function, aws
        self._cpu_ms = 0.0

    def ingest(self, events: list[str]) -> Trial:
        answers, trial = self._run([http_request(event) for event in events], len(events))
        self._require(all(answer["statusCode"] == 200 for answer in answers), "accept every event", trial)
        queued = [self._contender.queued_body(message) for message in trial.traffic.queues["events"]]
        self._require(queued == events, "queue each body once, unchanged", trial)
        return trial

    def consume(self, events: list[str], messages: list[str], batch: int) -> Trial:
        """`messages` are what the contender's own ingest made of `events`, which may hold repeats."""
        answers, trial = self._run(sqs_batches(messages, batch), len(messages))
        self._require(not any(answer["batchItemFailures"] for answer in answers), "succeed on every record", trial)
        distinct, traffic = set(events), trial.traffic
        stored = {attribute_bytes(item["body"]) for item in traffic.items.values() if "body" in item}
        stored.update(traffic.objects.values())
        self._require(stored == {event.encode() for event in distinct}, "store each body", trial)
        handed_on = sorted(json.dumps(self._contender.handed_on_event(message)) for message in traffic.queues["output"])
        expected = sorted(json.dumps(json.loads(event)) for event in distinct)
        self._require(handed_on == expected, "hand each event on once", trial)
        self._require(trial.log.count('"NEW"') == len(distinct), "log a line for each event", trial)
        return trial

    def refuse_forgeries(self) -> None:
        [event] = new_events(1, 1)
        answers, trial = self._run([http_request(event, secret="another"), http_request(event, age_s=3600)], 2)
        refused = all(answer["statusCode"] == 401 for answer in answers) and not trial.traffic.queues
        self._require(refused, "refuse a wrong signature and an old one", trial)

    def _run(self, invocations: list[bytes], events: int) -> tuple[list[dict[str, object]], Trial]:
        function, answers, durations = self._function, [], []
        for invocation in invocations:
            answers.append(function.invoke(invocation))
            durations.append(function.last_duration_ms)
        before, self._cpu_ms = self._cpu_ms, function.cpu_ms()
        cpu_ms, duration_ms = (self._cpu_ms - before) / events, statistics.median(durations)
        return answers, Trial(events, cpu_ms, duration_ms, function.peak_mb(), self._aws.take(), function.take_log())

    def _require(self, held: bool, duty: str, trial: Trial) -> None:
        if not held:
            raise Failed(f"{self._contender.name} did not {duty}:\n{trial.log[-2000:]}")
