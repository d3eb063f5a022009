// Sends one message with the official client, which finds the endpoint in the agent's card.
// Usage: node send.js ORIGIN TEXT [--stream] [--header 'Name: value']...
// Prints each response as one line of JSON.
import { randomUUID } from "node:crypto";
import { parseArgs } from "node:util";

import { Message, SendMessageRequest, StreamResponse, Task } from "@a2a-js/sdk";
import { ClientFactory } from "@a2a-js/sdk/client";

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { stream: { type: "boolean" }, header: { type: "string", multiple: true, default: [] } },
});
const [origin, text] = positionals;
const options = { serviceParameters: Object.fromEntries(values.header.map((header) => header.split(/: (.*)/, 2))) };
const request = SendMessageRequest.fromJSON({
  message: { messageId: randomUUID(), role: "ROLE_USER", parts: [{ text }] },
});

const client = await new ClientFactory().createFromUrl(origin);
if (values.stream) {
  for await (const event of client.sendMessageStream(request, options)) {
    console.log(JSON.stringify(StreamResponse.toJSON(event)));
  }
} else {
  const result = await client.sendMessage(request, options);
  console.log(JSON.stringify("status" in result ? { task: Task.toJSON(result) } : { message: Message.toJSON(result) }));
}
