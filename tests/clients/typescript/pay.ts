// Deposits and pays out through openapi-fetch and types from openapi-typescript, against `settlehook dev --sandbox`.

import assert from "node:assert/strict";
import { setTimeout } from "node:timers/promises";
import createClient from "openapi-fetch";
import type { components, paths, webhooks } from "./settlehook.js";

type BuiltInEvent = components["schemas"]["BuiltInEvent"];
type Succeeded = webhooks["payout.succeeded"]["post"]["requestBody"]["content"]["application/json"];

const baseUrl = process.env.SETTLEHOOK_URL;
const headers = { Authorization: `Bearer ${process.env.SETTLEHOOK_API_KEY}` };
const client = createClient<paths>({ baseUrl, headers });

/** Reads the local stack's output queue. On AWS these are the bodies of SQS messages. */
async function waitForSuccess(): Promise<Succeeded> {
  for (;;) {
    const response = await fetch(`${baseUrl}/local/output`, { method: "POST", headers });
    const page = (await response.json()) as { data: BuiltInEvent[] };
    for (const event of page.data) {
      if (event.type === "payout.succeeded") return event;
    }
    await setTimeout(100);
  }
}

const deposit = await client.POST("/v1/accounts/{id}/deposits", {
  params: { path: { id: "seller" }, header: { "Idempotency-Key": "deposit-1" } },
  body: { amount: "100.00", currency: "USD" },
});
assert(deposit.data, deposit.error?.message);

const payout = await client.POST("/v1/payouts", {
  params: { header: { "Idempotency-Key": "payout-1" } },
  body: {
    reference: "invoice-1",
    account: "seller",
    source: "stripe",
    amount: "40.00",
    currency: "USD",
    beneficiary: { destination: "ba_1" },
  },
});
assert(payout.data, payout.error?.message);

const event = await waitForSuccess();
assert.equal(event.data.id, payout.data.id);
assert.equal(event.data.amount, "40.00");
// @ts-expect-error: if the event's type had decayed to `any`, a misspelt state would compile.
assert(event.data.state !== "succeded");

const detail = await client.GET("/v1/payouts/{id}", { params: { path: { id: payout.data.id } } });
assert(detail.data, detail.error?.message);
assert.equal(detail.data.state, "succeeded");
assert(detail.data.observations.some((observation) => observation.channel === "submit"));
