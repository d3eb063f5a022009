// Mastra behind its own server, the one that `mastra build` emits.
import { once } from "node:events";
import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { Mastra } from "@mastra/core";
import { Agent } from "@mastra/core/agent";
import { createTool } from "@mastra/core/tools";
import { createNodeServer } from "@mastra/deployer/server";
import { LibSQLStore } from "@mastra/libsql";
import { Memory } from "@mastra/memory";
import { z } from "zod";

const observe = (text) => console.log(`OBSERVED ${text}`);

const getWeather = createTool({
  id: "get_weather",
  description: "Gets the weather in a city.",
  inputSchema: z.object({ city: z.string() }),
  execute: async ({ city }) => {
    observe(`weather ${city}`);
    return `Sunny in ${city}`;
  },
});

const refund = createTool({
  id: "refund",
  description: "Refunds an order.",
  inputSchema: z.object({ order: z.string() }),
  requireApproval: true,
  execute: async ({ order }) => {
    observe(`refunded ${order}`);
    return `Refunded ${order}`;
  },
});

const slow = createTool({
  id: "slow",
  description: "Works until it is stopped.",
  inputSchema: z.object({ name: z.string() }),
  execute: async ({ name }, { abortSignal }) => {
    observe(`started ${name}`);
    await once(abortSignal, "abort");
    observe(`stopped ${name}`);
    return "Stopped";
  },
});

const orders = new Agent({
  id: "orders",
  name: "orders",
  instructions: "Help.",
  memory: new Memory(),
  model: createOpenAICompatible({ name: "scripted", baseURL: process.env.OPENAI_BASE_URL })("gpt-4o"),
  tools: { get_weather: getWeather, refund, slow },
});

const storage = new LibSQLStore({ id: "store", url: "file:./mastra.db" });
const server = { host: "127.0.0.1", port: Number(process.env.PORT) };
await createNodeServer(new Mastra({ agents: { orders }, storage, server }), { tools: {} });
