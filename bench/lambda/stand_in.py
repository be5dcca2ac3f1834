"""SQS, DynamoDB and S3 behind one TLS port: enough to keep what it is sent and count it. It checks no signature."""

import base64
import hashlib
import json
import math
import re
import ssl
import subprocess
import threading
import time
import uuid
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from loopback import Reply, Request, Server

Json = dict[str, Any]

READS = ("GetItem", "Query")
# An item with one of these also costs a write to a keys-only index.
INDEX_KEYS = {"all_pk", "client_pk", "due_pk"}


@dataclass
class Traffic:
    """What has reached the stand-in since it was last taken."""

    calls: Counter[str] = field(default_factory=Counter)
    queues: defaultdict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    items: dict[str, Json] = field(default_factory=dict)
    objects: dict[str, bytes] = field(default_factory=dict)
    write_units: int = 0

    def calls_to(self, service: str) -> int:
        return sum(count for name, count in self.calls.items() if name.startswith(service))

    def reads(self) -> int:
        return sum(count for name, count in self.calls.items() if name.endswith(READS))


def attribute_bytes(value: Json) -> bytes:
    [(kind, content)] = value.items()
    return base64.b64decode(content) if kind == "B" else str(content).encode()


def item_size(item: Json) -> int:
    """By DynamoDB's rules, in which a number takes a byte for every two digits, and one more."""
    sizes = (
        math.ceil(len(value["N"]) / 2) + 1 if "N" in value else len(attribute_bytes(value)) for value in item.values()
    )
    return sum(map(len, item)) + sum(sizes)


def issue_certificate(folder: Path) -> ssl.SSLContext:
    """Leaves a new authority in ca.pem. The keys are RSA, as those of AWS's endpoints are."""
    request = "openssl req -x509 -newkey rsa:2048 -nodes -days 1"
    for options in (
        "-subj /CN=bench-ca -keyout ca.key -out ca.pem -addext keyUsage=critical,keyCertSign",
        "-subj /CN=bench -keyout server.key -out server.pem -CA ca.pem -CAkey ca.key"
        " -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE",
    ):
        subprocess.run(f"{request} {options}".split(), cwd=folder, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "server.pem", folder / "server.key")
    return context


class StandIn:
    def __init__(self, folder: Path) -> None:
        self._traffic = Traffic()
        self._lock = threading.Lock()
        self.delay_s = 0.0
        self.url = f"https://{Server(self._answer, issue_certificate(folder)).address}"
        self.ca_file = str(folder / "ca.pem")

    def take(self) -> Traffic:
        taken, self._traffic = self._traffic, Traffic()
        return taken

    def _answer(self, request: Request) -> Reply:
        due = time.perf_counter() + self.delay_s
        target = request.headers.get("x-amz-target", "S3.PutObject")
        with self._lock:
            self._traffic.calls[target] += 1
            if request.method == "PUT":
                self._traffic.objects[request.path] = request.body
                output: Json = {}
            else:
                output = self._act(target.partition(".")[2], json.loads(request.body))
        headers = {"Content-Type": "application/x-amz-json-1.0", "x-amzn-RequestId": str(uuid.uuid4())}
        time.sleep(max(0, due - time.perf_counter()))
        return Reply(400 if "__type" in output else 200, json.dumps(output).encode(), headers)

    def _act(self, action: str, call: Json) -> Json:
        match action:
            case "SendMessage":
                body = call["MessageBody"]
                self._traffic.queues[call["QueueUrl"].rpartition("/")[2]].append(body)
                return {"MessageId": str(uuid.uuid4()), "MD5OfMessageBody": hashlib.md5(body.encode()).hexdigest()}
            case "GetQueueAttributes":
                return {"Attributes": {"ApproximateNumberOfMessages": "0"}}
            case "PutItem":
                return self._put(call)
            case "UpdateItem":
                return self._update(call)
            case "GetItem":
                return {}
            case "Query":
                return {"Items": [], "Count": 0, "ScannedCount": 0}
        return {"__type": "UnknownOperationException", "message": action}

    def _put(self, call: Json) -> Json:
        # No claim lapses within a run, so any condition fails if the item is there.
        old = self._traffic.items.get(self._key(call["Item"]))
        if old and "ConditionExpression" in call:
            return {"__type": "com.amazonaws.dynamodb.v20120810#ConditionalCheckFailedException", "Item": old}
        return self._store(call["Item"])

    def _update(self, call: Json) -> Json:
        names, values = call["ExpressionAttributeNames"], call["ExpressionAttributeValues"]
        assignments = re.findall(r"(#\w+) = (:\w+)", call["UpdateExpression"])
        old = self._traffic.items.get(self._key(call["Key"])) or call["Key"]
        return self._store(old | {names[name]: values[value] for name, value in assignments})

    def _store(self, item: Json) -> Json:
        self._traffic.items[self._key(item)] = item
        self._traffic.write_units += math.ceil(item_size(item) / 1024) + len(INDEX_KEYS & item.keys())
        return {}

    @staticmethod
    def _key(item: Json) -> str:
        return f"{item['pk']} {item.get('sk')}"
