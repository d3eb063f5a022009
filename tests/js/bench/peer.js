// An echo agent on the official JS SDK, with its in-memory store. Usage: node peer.js PORT
import { AgentCard, TaskState } from "@a2a-js/sdk";
import { AgentEvent, DefaultRequestHandler, InMemoryTaskStore } from "@a2a-js/sdk/server";
import { UserBuilder, jsonRpcHandler } from "@a2a-js/sdk/server/express";
import express from "express";

const port = Number(process.argv[2]);
const card = AgentCard.fromJSON({
  name: "echo",
  supportedInterfaces: [{ url: `http://127.0.0.1:${port}/a2a`, protocolBinding: "JSONRPC", protocolVersion: "1.0" }],
  capabilities: {},
});
const echo = {
  async execute({ taskId, contextId, userMessage }, bus) {
    const artifacts = [{ artifactId: "reply", name: "", description: "", parts: userMessage.parts, extensions: [] }];
    const status = { state: TaskState.TASK_STATE_COMPLETED };
    bus.publish(AgentEvent.task({ id: taskId, contextId, status, artifacts, history: [userMessage] }));
    bus.finished();
  },
  async cancelTask() {},
};
const requestHandler = new DefaultRequestHandler(card, new InMemoryTaskStore(), echo);
express().use("/a2a", jsonRpcHandler({ requestHandler, userBuilder: UserBuilder.noAuthentication })).listen(port, "127.0.0.1");
