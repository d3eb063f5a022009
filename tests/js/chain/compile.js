// Compiles each contract here to a JSON file of its ABI and runtime code. Needed only after one is edited:
//   npm install --no-save solc@0.8.39 @openzeppelin/contracts@5.7.0 && node chain/compile.js
import fs from "node:fs";
import { createRequire } from "node:module";

const require = createRequire(import.meta.url);
const imports = { import: (path) => ({ contents: fs.readFileSync(require.resolve(path), "utf8") }) };

for (const name of ["TestUsdc", "UptoSpender"]) {
  const input = {
    language: "Solidity",
    sources: { [`${name}.sol`]: { content: fs.readFileSync(new URL(`${name}.sol`, import.meta.url), "utf8") } },
    settings: {
      optimizer: { enabled: true },
      viaIR: true,
      evmVersion: "cancun",
      outputSelection: { "*": { [name]: ["abi", "evm.deployedBytecode.object"] } },
    },
  };
  const output = JSON.parse(require("solc").compile(JSON.stringify(input), imports));
  const errors = (output.errors ?? []).filter((error) => error.severity === "error");
  if (errors.length) throw new Error(errors.map((error) => error.formattedMessage).join("\n"));
  const { abi, evm } = output.contracts[`${name}.sol`][name];
  fs.writeFileSync(new URL(`${name}.json`, import.meta.url), JSON.stringify({ abi, runtime: `0x${evm.deployedBytecode.object}` }));
}
