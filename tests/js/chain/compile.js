// Compiles TestUsdc.sol to TestUsdc.json, its ABI and runtime code. Needed only after the token is edited:
//   npm install --no-save solc@0.8.39 @openzeppelin/contracts@5.7.0 && node chain/compile.js
import fs from "node:fs";
import { createRequire } from "node:module";

const require = createRequire(import.meta.url);
const input = {
  language: "Solidity",
  sources: { "TestUsdc.sol": { content: fs.readFileSync(new URL("TestUsdc.sol", import.meta.url), "utf8") } },
  settings: {
    optimizer: { enabled: true },
    viaIR: true,
    evmVersion: "cancun",
    outputSelection: { "*": { TestUsdc: ["abi", "evm.deployedBytecode.object"] } },
  },
};
const imports = { import: (path) => ({ contents: fs.readFileSync(require.resolve(path), "utf8") }) };
const output = JSON.parse(require("solc").compile(JSON.stringify(input), imports));
const errors = (output.errors ?? []).filter((error) => error.severity === "error");
if (errors.length) throw new Error(errors.map((error) => error.formattedMessage).join("\n"));
const { abi, evm } = output.contracts["TestUsdc.sol"].TestUsdc;
fs.writeFileSync(new URL("TestUsdc.json", import.meta.url), JSON.stringify({ abi, runtime: `0x${evm.deployedBytecode.object}` }));
