"""Feeds the output queue of `settlehook dev --aws-listen` to the handler, as Lambda would, until it is empty."""

import argparse

import boto3
from handler import handler


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--endpoint", default="http://127.0.0.1:4566", help="default: %(default)s")
    endpoint = parser.parse_args().endpoint
    sqs = boto3.client(
        "sqs", endpoint_url=endpoint, region_name="us-east-1", aws_access_key_id="local", aws_secret_access_key="local"
    )
    queue = f"{endpoint}/queues/output"
    while messages := sqs.receive_message(QueueUrl=queue, MaxNumberOfMessages=10, WaitTimeSeconds=2).get("Messages"):
        records = [{"messageId": m["MessageId"], "body": m["Body"], "eventSourceARN": "output"} for m in messages]
        failed = {failure["itemIdentifier"] for failure in handler({"Records": records})["batchItemFailures"]}
        for message in messages:
            if message["MessageId"] not in failed:
                sqs.delete_message(QueueUrl=queue, ReceiptHandle=message["ReceiptHandle"])
        print(f"{len(messages) - len(failed)} handled, {len(failed)} failed")


if __name__ == "__main__":
    main()
