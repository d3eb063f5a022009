// Makes calls with the official client. tests/bindings/clients.py describes the lines that it reads and writes.
import { createInterface } from "node:readline";

import * as a2a from "@a2a-js/sdk";
import { ClientFactory, JsonRpcTransportFactory, RestTransportFactory } from "@a2a-js/sdk/client";
import { GrpcTransportFactory } from "@a2a-js/sdk/client/grpc";
import { importJWK } from "jose";

/** @type {Record<string, import("@a2a-js/sdk/client").TransportFactory>} */
const TRANSPORTS = {
  JSONRPC: new JsonRpcTransportFactory(),
  "HTTP+JSON": new RestTransportFactory(),
  GRPC: new GrpcTransportFactory(),
};

/** @param {object} line */
const emit = (line) => process.stdout.write(`${JSON.stringify(line)}\n`);

/** @param {AsyncIterable<a2a.StreamResponse>} stream */
async function relay(stream) {
  for await (const item of stream) emit({ result: a2a.StreamResponse.toJSON(item) });
}

/** @param {{origin: string, binding: string, headers: Record<string, string>, method: string, params: any}} line */
async function call({ origin, binding, headers, method, params }) {
  if (method === "verify") {
    /** @type {import("jose").JWK[]} */
    const keys = params.jwks.keys;
    const findKey = (/** @type {string} */ kid) => importJWK(keys.find((key) => key.kid === kid) ?? {});
    return a2a.verifyAgentCardSignature(/** @type {any} */ (findKey))(params.card);
  }
  const client = await new ClientFactory({ transports: [TRANSPORTS[binding]] }).createFromUrl(origin);
  const options = { serviceParameters: headers };
  const config = a2a.TaskPushNotificationConfig;
  /** @param {unknown} result */
  const give = (result) => emit({ result });
  switch (method) {
    case "SendMessage": {
      const sent = await client.sendMessage(a2a.SendMessageRequest.fromJSON(params), options);
      return give("status" in sent ? { task: a2a.Task.toJSON(sent) } : { message: a2a.Message.toJSON(sent) });
    }
    case "SendStreamingMessage":
      return relay(client.sendMessageStream(a2a.SendMessageRequest.fromJSON(params), options));
    case "SubscribeToTask":
      return relay(client.resubscribeTask(a2a.SubscribeToTaskRequest.fromJSON(params), options));
    case "GetTask":
      return give(a2a.Task.toJSON(await client.getTask(a2a.GetTaskRequest.fromJSON(params), options)));
    case "CancelTask":
      return give(a2a.Task.toJSON(await client.cancelTask(a2a.CancelTaskRequest.fromJSON(params), options)));
    case "ListTasks":
      return give(a2a.ListTasksResponse.toJSON(await client.listTasks(a2a.ListTasksRequest.fromJSON(params), options)));
    case "CreateTaskPushNotificationConfig":
      return give(config.toJSON(await client.createTaskPushNotificationConfig(config.fromJSON(params), options)));
    case "GetTaskPushNotificationConfig": {
      const request = a2a.GetTaskPushNotificationConfigRequest.fromJSON(params);
      return give(config.toJSON(await client.getTaskPushNotificationConfig(request, options)));
    }
    case "ListTaskPushNotificationConfigs": {
      const request = a2a.ListTaskPushNotificationConfigsRequest.fromJSON(params);
      const page = await client.listTaskPushNotificationConfig(request, options);
      return give(a2a.ListTaskPushNotificationConfigsResponse.toJSON(page));
    }
    case "DeleteTaskPushNotificationConfig":
      await client.deleteTaskPushNotificationConfig(a2a.DeleteTaskPushNotificationConfigRequest.fromJSON(params), options);
      return give({});
    default:
      return give(a2a.AgentCard.toJSON(await client.getAgentCard(options)));
  }
}

// The SDK reports each signature that does not match on stdout.
console.debug = () => {};

for await (const line of createInterface({ input: process.stdin })) {
  try {
    await call(JSON.parse(line));
    emit({ end: true });
  } catch (error) {
    if (!(error instanceof Error)) throw error;
    emit({ error: "reason" in error ? error.reason : error.name, text: error.message });
  }
}
process.exit();
