"""What the counted requests would cost, in US dollars per million events, at us-east-1's prices before free tiers."""

import math

from stand_in import item_size
from trials import Trial

# Per million requests or units.
HTTP_API = 1.00
LAMBDA = 0.20
SQS = 0.40
WRITE_UNIT = 0.625
READ_UNIT = 0.125
S3_PUT = 5.00
# Per GB taken in, and per GB kept for a month.
LOGS = 0.50
TABLE_STORAGE = 0.25
S3_STORAGE = 0.023

SQS_REQUEST_BYTES = 64 << 10
ITEM_OVERHEAD_BYTES = 100
GB = 1 << 30


def sqs_requests(messages: list[str]) -> int:
    return math.ceil(sum(map(len, messages)) / SQS_REQUEST_BYTES)


def requests(ingest: Trial, consumer: Trial, batch: int) -> float:
    """From the HTTP API to the output queue. Lambda's duration is left out: it is mostly waiting on the real AWS."""
    queued, events = ingest.traffic.queues["events"], consumer.events
    batches = [queued[at : at + batch] for at in range(0, events, batch)]
    sends = sum(sqs_requests([message]) for message in queued + consumer.traffic.queues["output"])
    receives_and_deletes = sum(sqs_requests(messages) + 1 for messages in batches)
    total = (
        HTTP_API * events
        + LAMBDA * (events + len(batches))
        + SQS * (sends + receives_and_deletes)
        + WRITE_UNIT * consumer.traffic.write_units
        + READ_UNIT * consumer.traffic.reads()
        + S3_PUT * consumer.traffic.calls_to("S3")
        + LOGS * len(ingest.log + consumer.log) * 1e6 / GB
    )
    return total / events


def monthly_storage(consumer: Trial) -> float:
    """Of items and objects. Index entries are left out."""
    table = sum(item_size(item) + ITEM_OVERHEAD_BYTES for item in consumer.traffic.items.values())
    bucket = sum(map(len, consumer.traffic.objects.values()))
    return (TABLE_STORAGE * table + S3_STORAGE * bucket) * 1e6 / GB / consumer.events
