// Makes a few requests on one HTTP/2 connection, and prints their responses as JSON.
// Usage: node http2.js ORIGIN CA_FILE API_KEY < CALL
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { connect } from "node:http2";
import { text } from "node:stream/consumers";

const [origin, caFile, key] = process.argv.slice(2);
const session = connect(origin, { ca: readFileSync(caFile) });

/**
 * @param {import("node:http2").OutgoingHttpHeaders} headers
 * @param {string} [body]
 */
async function request(headers, body) {
  const stream = session.request(headers).end(body);
  const [response] = await once(stream, "response");
  return { status: response[":status"], body: await text(stream) };
}

const card = { ":path": "/.well-known/agent-card.json" };
const call = { ":method": "POST", ":path": "/a2a", "a2a-version": "1.0", "x-api-key": key };
const responses = {
  card: await request(card),
  call: await request(call, await text(process.stdin)),
  otherHost: await request({ ...card, ":authority": "localhost", host: "other.example.com" }),
  largeHeaders: await request({ ...card, padding: "x".repeat(17_000) }),
};
console.log(JSON.stringify({ protocol: session.alpnProtocol, ...responses }));
session.close();
