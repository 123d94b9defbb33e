// Offers fff's search as the one tool of an MCP server, so that it is timed in the same way as the others.
// usage: node fff.mjs DIRECTORY, from the folder that holds node_modules
// @ts-check

import { createRequire } from "node:module";
import { createInterface } from "node:readline";
import { pathToFileURL } from "node:url";

const PATIENCE_MS = 300_000;
const entry = createRequire(`${process.cwd()}/`).resolve("@ff-labs/fff-node");
const library = await import(pathToFileURL(entry).href);
const finder = library.FileFinder.create({ basePath: process.argv[2], aiMode: true }).value;

/**
 * @param {{pattern: string, mode: "plain" | "regex", ignoreCase: boolean}} search
 * @returns {Promise<string>}
 */
async function grep({ pattern, mode, ignoreCase }) {
  await finder.waitForScan(PATIENCE_MS);
  const hits = finder.grep(pattern, { mode, smartCase: ignoreCase, pageSize: 10_000, maxMatchesPerFile: 10_000 });
  return hits.value.items.map((/** @type {{lineContent: string}} */ hit) => hit.lineContent).join("\n");
}

for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params } = JSON.parse(line);
  if (id === undefined) continue;
  const text = method === "tools/call" ? await grep(params.arguments) : "";
  console.log(JSON.stringify({ jsonrpc: "2.0", id, result: { content: [{ type: "text", text }] } }));
}
