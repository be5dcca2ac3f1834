// Receives settlehook's outbound webhooks. `npm install`, then: SECRET=whsec_… node receiver.mjs
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";
import { Webhook } from "standardwebhooks";

const webhook = new Webhook(process.env.SECRET);
const handled = new Set(); // in production, a unique column written in the same transaction as the effect

createServer(async (request, response) => {
  let event;
  try {
    event = webhook.verify(await buffer(request), request.headers);
  } catch {
    return response.writeHead(401).end();
  }
  if (!handled.has(event.id)) {
    console.log(event.type, event.id); // your code goes here
    handled.add(event.id);
  }
  response.writeHead(204).end();
}).listen(process.env.PORT ?? 9000, "127.0.0.1");
