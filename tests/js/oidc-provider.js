// A real OpenID provider that issues JWT access tokens by the client credentials grant, and prints each request's path.
// Usage: node oidc-provider.js PORT PRIVATE_JWKS_JSON
// Every client's secret is "secret". The first key signs.
import { createServer } from "node:http";

// @ts-expect-error The package ships no types.
import Provider from "oidc-provider";

const [port, keySet] = process.argv.slice(2);
const jwks = JSON.parse(keySet);
const provider = new Provider(`http://127.0.0.1:${port}`, {
  jwks,
  clients: ["team-a", "team-b", "outsider"].map((id) => ({
    client_id: id,
    client_secret: "secret",
    grant_types: ["client_credentials"],
    redirect_uris: [],
    response_types: [],
  })),
  features: {
    clientCredentials: { enabled: true },
    devInteractions: { enabled: false },
    resourceIndicators: {
      getResourceServerInfo: () => ({
        scope: "agent:call agent:read",
        accessTokenFormat: "jwt",
        jwt: { sign: { alg: "RS256", kid: jwks.keys[0].kid } },
      }),
    },
  },
  ttl: { ClientCredentials: 3600 },
});

const answer = provider.callback();
createServer((request, response) => {
  console.log(request.url);
  answer(request, response);
}).listen(Number(port), "127.0.0.1", () => console.log("listening"));
