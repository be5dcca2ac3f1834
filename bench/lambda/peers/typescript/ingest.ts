// Verifies a Stripe webhook and queues it.
import { createHmac, timingSafeEqual } from "node:crypto";
import { Logger } from "@aws-lambda-powertools/logger";
import { SendMessageCommand, SQSClient } from "@aws-sdk/client-sqs";
import type { APIGatewayProxyEventV2, Context } from "aws-lambda";

const MAX_SKEW_S = 300;

const logger = new Logger({ serviceName: "ingest" });
const sqs = new SQSClient({});

function isGenuine(header: string, body: string): boolean {
  const items = header.split(",").map((item) => item.split("="));
  const signedAt = items.find(([name]) => name === "t")?.[1];
  const expected = createHmac("sha256", process.env.WEBHOOK_SECRET!).update(`${signedAt}.`).update(body).digest();
  const signatures = items.filter(([name]) => name === "v1").map(([, hex]) => Buffer.from(hex ?? "", "hex"));
  return (
    Math.abs(Date.now() / 1000 - Number(signedAt)) <= MAX_SKEW_S &&
    signatures.some((signature) => signature.length === expected.length && timingSafeEqual(signature, expected))
  );
}

export async function handler(event: APIGatewayProxyEventV2, context: Context) {
  logger.addContext(context);
  if (!isGenuine(event.headers["stripe-signature"] ?? "", event.body ?? "")) {
    logger.warn("bad signature");
    return { statusCode: 401 };
  }
  await sqs.send(new SendMessageCommand({ QueueUrl: process.env.EVENTS_QUEUE_URL, MessageBody: event.body }));
  return { statusCode: 200 };
}
