"""Stores each event once and hands it on, with the batch and idempotency utilities. Records run one at a time."""

# The packages are installed only where the benchmark runs.
# mypy: disable-error-code="import-not-found, untyped-decorator"

import os
import time

import boto3
from aws_lambda_powertools import Logger
from aws_lambda_powertools.utilities.batch import BatchProcessor, EventType, process_partial_response
from aws_lambda_powertools.utilities.data_classes.sqs_event import SQSRecord
from aws_lambda_powertools.utilities.idempotency import DynamoDBPersistenceLayer, IdempotencyConfig, idempotent_function
from aws_lambda_powertools.utilities.typing import LambdaContext

DAY_S = 86_400
TABLE = os.environ["TABLE"]

logger = Logger(service="consumer")
dynamodb = boto3.client("dynamodb")
sqs = boto3.client("sqs")
processor = BatchProcessor(event_type=EventType.SQS)
claims = DynamoDBPersistenceLayer(table_name=TABLE, key_attr="pk", boto3_client=dynamodb)
config = IdempotencyConfig(expires_after_seconds=35 * DAY_S)


@idempotent_function(data_keyword_argument="event_id", config=config, persistence_store=claims)
def apply(event_id: str, kind: str, body: str) -> None:
    item = {
        "pk": {"S": f"event#{event_id}"},
        "type": {"S": kind},
        "body": {"S": body},
        "expiration": {"N": str(int(time.time()) + 90 * DAY_S)},
    }
    dynamodb.put_item(TableName=TABLE, Item=item)
    sqs.send_message(QueueUrl=os.environ["OUTPUT_QUEUE_URL"], MessageBody=body)
    logger.info("applied", event_id=event_id, decision="NEW")


def handle_record(record: SQSRecord) -> None:
    event = record.json_body
    apply(event_id=event["id"], kind=event["type"], body=record.body)


@logger.inject_lambda_context
def handler(event: dict[str, object], context: LambdaContext) -> object:
    config.register_lambda_context(context)
    return process_partial_response(event=event, record_handler=handle_record, processor=processor, context=context)
