// A local x402 world: anvil posing as Base Sepolia, a test token at USDC's address, Uniswap's Permit2, the official
// facilitator behind a thin HTTP shell, and wallets that sign with the official client. Keys are made for each run.
// Usage: node stack.js [HOST]. Prints its URLs as one line of JSON, and serves until its standard input closes.
import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import http from "node:http";
import { createRequire } from "node:module";
import { json } from "node:stream/consumers";

import { x402Client } from "@x402/core/client";
import { x402Facilitator } from "@x402/core/facilitator";
import { PERMIT2_ADDRESS, toFacilitatorEvmSigner, x402UptoPermit2ProxyAddress } from "@x402/evm";
import { registerExactEvmScheme as registerSigning } from "@x402/evm/exact/client";
import { registerExactEvmScheme as registerSettling } from "@x402/evm/exact/facilitator";
import { UptoEvmScheme as UptoSigning } from "@x402/evm/upto/client";
import { UptoEvmScheme as UptoSettling } from "@x402/evm/upto/facilitator";
import { createWalletClient, http as transport, maxUint256, nonceManager, parseAbi, publicActions } from "viem";
import { generatePrivateKey, privateKeyToAccount } from "viem/accounts";

const HOST = process.argv[2] ?? "127.0.0.1";
const USDC = "0x036CbD53842c5426634e7929541eC2318f3dCF7e";
const OTHER_TOKEN = "0x2222222222222222222222222222222222222222";
const MULTICALL3 = "0xcA11bde05977b3631167028862bE2a173976CA11";
const NETWORK = "eip155:84532";
const read = (path) => fs.readFileSync(new URL(path, import.meta.url), "utf8");
const token = JSON.parse(read("TestUsdc.json"));
// Uniswap ships Permit2's deployed code as a literal, for tests like these.
const [, permit2] = /hex"([0-9a-f]+)"/.exec(read("../node_modules/@uniswap/v4-periphery/lib/permit2/test/utils/DeployPermit2.sol"));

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

// Without a nonce manager, simultaneous transactions fail.
const newAccount = () => privateKeyToAccount(generatePrivateKey(), { nonceManager });

async function fundedWallet(account = newAccount()) {
  const wallet = createWalletClient({ account, chain, transport: transport(rpcUrl), pollingInterval: 50, cacheTime: 0 }).extend(publicActions);
  await wallet.request({ method: "anvil_setBalance", params: [account.address, "0x56bc75e2d63100000"] });
  return wallet;
}

const [admin, relayer] = [await fundedWallet(), await fundedWallet()];
// Public chains have Multicall3, through which the facilitator finds out why a payment would fail.
const [, multicall] = /multicall3Bytecode =\s*'(0x[0-9a-f]+)'/.exec(read("../node_modules/viem/constants/contracts.ts"));
const contracts = {
  [MULTICALL3]: (await admin.call({ data: multicall })).data,
  [USDC]: token.runtime,
  [OTHER_TOKEN]: token.runtime,
  [PERMIT2_ADDRESS]: `0x${permit2}`,
  [x402UptoPermit2ProxyAddress]: JSON.parse(read("UptoSpender.json")).runtime,
};
for (const params of Object.entries(contracts)) await admin.request({ method: "anvil_setCode", params });

// A short wait for the receipt lets a test reach `settlement_pending`.
const signer = toFacilitatorEvmSigner({ ...relayer, address: relayer.account.address }, { confirmationTimeoutMs: 3000 });
const facilitator = registerSettling(new x402Facilitator(), { networks: NETWORK, signer }).register(NETWORK, new UptoSettling(signer));
const payers = new Map();

async function send(wallet, call) {
  return (await wallet.waitForTransactionReceipt({ hash: await wallet.writeContract(call) })).transactionHash;
}

const transact = (address, functionName, ...args) => send(admin, { address, abi: token.abi, functionName, args });
const sendAs = async (payer, call) => send(await fundedWallet(payers.get(payer)), call);

const routes = {
  "/supported": () => facilitator.getSupported(),
  "/verify": (body) => facilitator.verify(body.paymentPayload, body.paymentRequirements),
  "/settle": (body) => facilitator.settle(body.paymentPayload, body.paymentRequirements),

  async "/wallet/create"({ units, asset }) {
    const account = newAccount();
    payers.set(account.address, account);
    if (units) await transact(asset, "mint", account.address, BigInt(units));
    return account.address;
  },
  "/wallet/sign"({ payer, required }) {
    const client = registerSigning(new x402Client(), { signer: payers.get(payer) }).register("eip155:*", new UptoSigning(payers.get(payer)));
    return client.setSpendControls(false).createPaymentPayload(required);
  },
  "/wallet/approve-permit2": ({ payer }) =>
    sendAs(payer, { address: USDC, abi: token.abi, functionName: "approve", args: [PERMIT2_ADDRESS, maxUint256] }),
  "/wallet/cancel-permit": ({ payer, nonce }) =>
    sendAs(payer, {
      address: PERMIT2_ADDRESS,
      abi: parseAbi(["function invalidateUnorderedNonces(uint256, uint256)"]),
      functionName: "invalidateUnorderedNonces",
      args: [BigInt(nonce) >> 8n, 1n << (BigInt(nonce) & 255n)],
    }),
  // Puts a signed payment on chain, as anyone who has seen it can.
  "/wallet/submit": ({ signature, authorization: { from, to, value, validAfter, validBefore, nonce } }) =>
    transact(USDC, "transferWithAuthorization", from, to, BigInt(value), BigInt(validAfter), BigInt(validBefore), nonce, signature),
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
    return transact(USDC, "transferWithAuthorization", ...Object.values(message), signature);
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
