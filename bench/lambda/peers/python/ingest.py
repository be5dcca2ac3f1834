"""Verifies a Stripe webhook and queues it."""

# The packages are installed only where the benchmark runs.
# mypy: disable-error-code="import-not-found, untyped-decorator"

import hmac
import os
import time

import boto3
from aws_lambda_powertools import Logger
from aws_lambda_powertools.utilities.data_classes import APIGatewayProxyEventV2, event_source
from aws_lambda_powertools.utilities.typing import LambdaContext

MAX_SKEW_S = 300
SECRET = os.environ["WEBHOOK_SECRET"].encode()

logger = Logger(service="ingest")
sqs = boto3.client("sqs")


def is_genuine(header: str, body: str) -> bool:
    items = [item.partition("=") for item in header.split(",")]
    signed_at = next((value for name, _, value in items if name == "t"), "")
    if not signed_at.isdecimal() or abs(time.time() - int(signed_at)) > MAX_SKEW_S:
        return False
    expected = hmac.digest(SECRET, f"{signed_at}.{body}".encode(), "sha256").hex().encode()
    return any(hmac.compare_digest(value.encode(), expected) for name, _, value in items if name == "v1")


@logger.inject_lambda_context
@event_source(data_class=APIGatewayProxyEventV2)
def handler(event: APIGatewayProxyEventV2, context: LambdaContext) -> dict[str, int]:
    body = event.decoded_body or ""
    if not is_genuine(event.headers.get("stripe-signature", ""), body):
        logger.warning("bad signature")
        return {"statusCode": 401}
    sqs.send_message(QueueUrl=os.environ["EVENTS_QUEUE_URL"], MessageBody=body)
    return {"statusCode": 200}
