// Checks the HTTPRoute on stdin against the Gateway API's schema, and prints the errors as a JSON list.
import { json } from "node:stream/consumers";

import { HTTPRoute } from "@kubernetes-models/gateway-api/gateway.networking.k8s.io/v1/HTTPRoute";

/** @type {Set<string>} */
const unread = new Set();

/**
 * The schema lets unknown fields pass, which an API server would drop. They are the ones that it never reads.
 * @param {any} value
 * @param {string} path
 * @returns {any}
 */
function watched(value, path) {
  if (typeof value !== "object" || value === null) return value;
  for (const key of Object.keys(value)) {
    unread.add(`${path}.${key}`);
    value[key] = watched(value[key], `${path}.${key}`);
  }
  return new Proxy(value, {
    get(target, key) {
      unread.delete(`${path}.${String(key)}`);
      return target[key];
    },
  });
}

const { spec } = /** @type {any} */ (await json(process.stdin));
const route = new HTTPRoute({ spec: {} });
route.spec = watched(spec, "spec");
try {
  route.validate();
  console.log(JSON.stringify([...unread].map((path) => `${path} is unknown`)));
} catch (error) {
  console.log(JSON.stringify([String(error)]));
}
