"""Stripe events, and the Lambda events in which API Gateway and SQS would bring them."""

import functools
import hashlib
import hmac
import json
import time
import uuid

SECRET = "whsec_benchmark_only"
PLACEHOLDER_ID = "0" * 32


def invoice_line(number: int) -> dict[str, object]:
    return {
        "id": f"il_{number:024}",
        "object": "line_item",
        "amount": 1900 + number,
        "currency": "usd",
        "description": f"1 seat on the Team plan, workspace {number}",
        "discountable": True,
        "discounts": [],
        "metadata": {"workspace": str(number)},
        "period": {"start": 1_790_000_000, "end": 1_792_592_000},
        "quantity": 1,
        "subscription": None,
    }


def invoice_paid(lines: int, description: str) -> str:
    invoice = {
        "id": f"in_{PLACEHOLDER_ID}",
        "object": "invoice",
        "amount_paid": 1900,
        "currency": "usd",
        "customer": "cus_Qx4T9mZk2LpW7a",
        "description": description,
        "lines": {"object": "list", "data": [invoice_line(number) for number in range(lines)], "has_more": False},
        "status": "paid",
    }
    event = {
        "id": f"evt_{PLACEHOLDER_ID}",
        "object": "event",
        "api_version": "2025-09-30.clover",
        "created": 1_790_000_000,
        "data": {"object": invoice},
        "livemode": False,
        "pending_webhooks": 1,
        "request": {"id": None, "idempotency_key": None},
        "type": "invoice.paid",
    }
    return json.dumps(event, indent=2)


@functools.cache
def template(size: int) -> str:
    """Indented as Stripe sends it. The bulk is invoice lines, since one long string would be too easy to parse."""
    lines = 0
    while len(invoice_paid(lines + 1, "")) <= size:
        lines += 1
    return invoice_paid(lines, "x" * (size - len(invoice_paid(lines, ""))))


def new_events(count: int, size_kb: int) -> list[str]:
    return [template(size_kb * 1024).replace(PLACEHOLDER_ID, uuid.uuid4().hex) for _ in range(count)]


def http_request(body: str, secret: str = SECRET, age_s: int = 0) -> bytes:
    now, host, path = int(time.time()), "a1b2c3d4e5.execute-api.us-east-1.amazonaws.com", "/webhooks/stripe"
    signature = hmac.digest(secret.encode(), f"{now - age_s}.{body}".encode(), "sha256").hex()
    sender, agent = "192.0.2.1", "Stripe/1.0 (+https://stripe.com/docs/webhooks)"
    headers = {
        "accept": "*/*; q=0.5, application/xml",
        "cache-control": "no-cache",
        "content-length": str(len(body)),
        "content-type": "application/json; charset=utf-8",
        "host": host,
        "stripe-signature": f"t={now - age_s},v1={signature}",
        "user-agent": agent,
        "x-amzn-trace-id": f"Root=1-{now:x}-{uuid.uuid4().hex[:24]}",
        "x-forwarded-for": sender,
        "x-forwarded-port": "443",
        "x-forwarded-proto": "https",
    }
    route = {"routeKey": "POST /webhooks/{source}"}
    context = route | {
        "accountId": "123456789012",
        "apiId": "a1b2c3d4e5",
        "domainName": host,
        "domainPrefix": "a1b2c3d4e5",
        "http": {"method": "POST", "path": path, "protocol": "HTTP/1.1", "sourceIp": sender, "userAgent": agent},
        "requestId": uuid.uuid4().hex[:16],
        "stage": "$default",
        "time": time.strftime("%d/%b/%Y:%H:%M:%S +0000", time.gmtime(now)),
        "timeEpoch": now * 1000,
    }
    request = route | {
        "version": "2.0",
        "rawPath": path,
        "rawQueryString": "",
        "headers": headers,
        "requestContext": context,
        "pathParameters": {"source": "stripe"},
        "body": body,
        "isBase64Encoded": False,
    }
    return json.dumps(request).encode()


def sqs_record(body: str) -> dict[str, object]:
    now_ms = str(int(time.time() * 1000))
    return {
        "messageId": str(uuid.uuid4()),
        "receiptHandle": uuid.uuid4().hex * 12,
        "body": body,
        "attributes": {
            "ApproximateReceiveCount": "1",
            "SentTimestamp": now_ms,
            "SenderId": "AROAEXAMPLE:ingest",
            "ApproximateFirstReceiveTimestamp": now_ms,
        },
        "messageAttributes": {},
        "md5OfBody": hashlib.md5(body.encode()).hexdigest(),
        "eventSource": "aws:sqs",
        "eventSourceARN": "arn:aws:sqs:us-east-1:123456789012:events",
        "awsRegion": "us-east-1",
    }


def sqs_batches(messages: list[str], batch: int) -> list[bytes]:
    records = [sqs_record(message) for message in messages]
    return [json.dumps({"Records": records[at : at + batch]}).encode() for at in range(0, len(records), batch)]
