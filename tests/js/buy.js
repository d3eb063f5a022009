// POSTs JSON with @x402/fetch, which pays a 402 by itself. The wallet's key is in WALLET_KEY.
// Usage: node buy.js URL BODY [URL BODY]...
// Prints each response as one line of JSON: its status, its receipt and its body as text.
import { ExactEvmScheme } from "@x402/evm/exact/client";
import { UptoEvmScheme } from "@x402/evm/upto/client";
import { decodePaymentResponseHeader, wrapFetchWithPayment, x402Client } from "@x402/fetch";
import { privateKeyToAccount } from "viem/accounts";

const account = privateKeyToAccount(/** @type {`0x${string}`} */ (process.env.WALLET_KEY));
const client = new x402Client()
  .register("eip155:*", new ExactEvmScheme(account))
  .register("eip155:*", new UptoEvmScheme(account));
const fetchAndPay = wrapFetchWithPayment(fetch, client);

const headers = { "Content-Type": "application/json", "A2A-Version": "1.0" };
for (const words = process.argv.slice(2); words.length > 0; ) {
  const [url, body] = words.splice(0, 2);
  const response = await fetchAndPay(url, { method: "POST", headers, body });
  const header = response.headers.get("PAYMENT-RESPONSE");
  const receipt = header && decodePaymentResponseHeader(header);
  console.log(JSON.stringify({ status: response.status, receipt, body: await response.text() }));
}
