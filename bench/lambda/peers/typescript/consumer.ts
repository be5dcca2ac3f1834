// Stores each event once and hands it on, with the batch and idempotency utilities. Records run concurrently.
import { BatchProcessor, EventType, processPartialResponse } from "@aws-lambda-powertools/batch";
import { IdempotencyConfig, makeIdempotent } from "@aws-lambda-powertools/idempotency";
import { DynamoDBPersistenceLayer } from "@aws-lambda-powertools/idempotency/dynamodb";
import { Logger } from "@aws-lambda-powertools/logger";
import { DynamoDBClient, PutItemCommand } from "@aws-sdk/client-dynamodb";
import { SendMessageCommand, SQSClient } from "@aws-sdk/client-sqs";
import type { Context, SQSEvent, SQSRecord } from "aws-lambda";

const DAY_S = 86_400;
const TableName = process.env.TABLE!;

const logger = new Logger({ serviceName: "consumer" });
const dynamodb = new DynamoDBClient({});
const sqs = new SQSClient({});
const processor = new BatchProcessor(EventType.SQS);
const persistenceStore = new DynamoDBPersistenceLayer({ tableName: TableName, keyAttr: "pk", awsSdkV3Client: dynamodb });
const config = new IdempotencyConfig({ eventKeyJmesPath: "id", expiresAfterSeconds: 35 * DAY_S });

const apply = makeIdempotent(
  async (event: { id: string; type: string }, body: string) => {
    const Item = {
      pk: { S: `event#${event.id}` },
      type: { S: event.type },
      body: { S: body },
      expiration: { N: String(Math.floor(Date.now() / 1000) + 90 * DAY_S) },
    };
    await dynamodb.send(new PutItemCommand({ TableName, Item }));
    await sqs.send(new SendMessageCommand({ QueueUrl: process.env.OUTPUT_QUEUE_URL, MessageBody: body }));
    logger.info("applied", { event_id: event.id, decision: "NEW" });
  },
  { persistenceStore, config },
);

function handleRecord({ body }: SQSRecord) {
  // The utility copies its payload, so it is given no more than it needs.
  const { id, type } = JSON.parse(body);
  return apply({ id, type }, body);
}

export async function handler(event: SQSEvent, context: Context) {
  logger.addContext(context);
  config.registerLambdaContext(context);
  return processPartialResponse(event, handleRecord, processor, { context });
}
