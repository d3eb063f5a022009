// A local x402 world: anvil posing as Base Sepolia, a test token at USDC's address, the official facilitator
// behind a thin HTTP shell, and wallets that sign with the official client. Keys are made for each run.
// Usage: node stack.js [HOST]. Prints its URLs as one line of JSON, and serves until its standard input closes.
import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import http from "node:http";
import { createRequire } from "node:module";
import { json } from "node:stream/consumers";

import { x402Client } from "@x402/core/client";
import { x402Facilitator } from "@x402/core/facilitator";
import { toFacilitatorEvmSigner } from "@x402/evm";
import { registerExactEvmScheme as registerSigning } from "@x402/evm/exact/client";
import { registerExactEvmScheme as registerSettling } from "@x402/evm/exact/facilitator";
import { createWalletClient, http as transport, nonceManager, publicActions } from "viem";
import { generatePrivateKey, privateKeyToAccount } from "viem/accounts";

const HOST = process.argv[2] ?? "127.0.0.1";
const USDC = "0x036CbD53842c5426634e7929541eC2318f3dCF7e";
const OTHER_TOKEN = "0x2222222222222222222222222222222222222222";
const token = JSON.parse(fs.readFileSync(new URL("TestUsdc.json", import.meta.url)));

async function startAnvil() {
  const platform = `${process.platform}-${process.arch === "x64" ? "amd64" : process.arch}`;
  const program = createRequire(import.meta.url).resolve(`@foundry-rs/anvil-${platform}/bin/anvil`);
  const flags = ["--host", HOST, "--port", "0", "--chain-id", "84532", "--accounts", "0"];
  const anvil = spawn(program, flags, { stdio: ["ignore", "pipe", "inherit"] });
  process.on("exit", () => anvil.kill());
  return new Promise((resolve, reject) => {
    anvil.on("error", reject).on("exit", (code) => reject(new Error(`anvil exited with ${code}`)));
    anvil.stdout.on("data", (text) => {
      const listening = /Listening on (\S+)/.exec(text);
      if (listening) resolve(`http://${listening[1]}`);
    });
  });
}

const rpcUrl = await startAnvil();
const chain = { id: 84532, name: "local", nativeCurrency: { name: "E", symbol: "E", decimals: 18 }, rpcUrls: { default: { http: [rpcUrl] } } };

async function fundedWallet() {
  // Without a nonce manager, simultaneous settlements fail.
  const account = privateKeyToAccount(generatePrivateKey(), { nonceManager });
  const wallet = createWalletClient({ account, chain, transport: transport(rpcUrl), pollingInterval: 50, cacheTime: 0 }).extend(publicActions);
  await wallet.request({ method: "anvil_setBalance", params: [account.address, "0x56bc75e2d63100000"] });
  return wallet;
}

const [admin, relayer] = [await fundedWallet(), await fundedWallet()];
for (const address of [USDC, OTHER_TOKEN]) await admin.request({ method: "anvil_setCode", params: [address, token.runtime] });

// A short wait for the receipt lets a test reach `settlement_pending`.
const signer = toFacilitatorEvmSigner({ ...relayer, address: relayer.account.address }, { confirmationTimeoutMs: 3000 });
const facilitator = registerSettling(new x402Facilitator(), { networks: "eip155:84532", signer });
const payers = new Map();

async function transact(address, functionName, ...args) {
  await admin.waitForTransactionReceipt({ hash: await admin.writeContract({ address, abi: token.abi, functionName, args }) });
}

const routes = {
  "/supported": () => facilitator.getSupported(),
  "/verify": (body) => facilitator.verify(body.paymentPayload, body.paymentRequirements),
  "/settle": (body) => facilitator.settle(body.paymentPayload, body.paymentRequirements),

  async "/wallet/create"({ units, asset }) {
    const account = privateKeyToAccount(generatePrivateKey());
    payers.set(account.address, account);
    if (units) await transact(asset, "mint", account.address, BigInt(units));
    return account.address;
  },
  "/wallet/sign"({ payer, required }) {
    const client = registerSigning(new x402Client(), { signer: payers.get(payer) });
    return client.setSpendControls(false).createPaymentPayload(required);
  },
  // Uses a nonce for a transfer that no offer asked for.
  async "/wallet/spend"({ payer, to, units, nonce }) {
    const message = { from: payer, to, value: BigInt(units), validAfter: 0n, validBefore: 2n ** 40n, nonce };
    const kinds = ["address", "address", "uint256", "uint256", "uint256", "bytes32"];
    const signature = await payers.get(payer).signTypedData({
      domain: { name: "USDC", version: "2", chainId: chain.id, verifyingContract: USDC },
      types: { TransferWithAuthorization: Object.keys(message).map((name, index) => ({ name, type: kinds[index] })) },
      primaryType: "TransferWithAuthorization",
      message,
    });
    await transact(USDC, "transferWithAuthorization", ...Object.values(message), signature);
    return true;
  },
};

const server = http.createServer(async (request, response) => {
  const answer = (status, body) => response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
  try {
    answer(200, await routes[request.url](request.method === "POST" ? await json(request) : undefined));
  } catch (error) {
    answer(500, { error: error.message });
  }
});
server.keepAliveTimeout = 600_000;
await once(server.listen(0, HOST), "listening");
console.log(JSON.stringify({ rpcUrl, facilitatorUrl: `http://${HOST}:${server.address().port}` }));
process.stdin.on("end", () => process.exit()).resume();
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit());
