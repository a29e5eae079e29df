// Both servers, as child processes behind the official TypeScript client.
import { execFileSync } from "node:child_process";
import { mkdtempSync } from "node:fs";
import { join } from "node:path";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";

const here = import.meta.dirname;
const binary = join(here, "peerd");
const clients = [];

export const freshDir = () => mkdtempSync(join(here, "data-"));

export const peerd = (dir, ...args) => execFileSync(binary, ["--dir", dir, ...args], { encoding: "utf8", stdio: "pipe" }).trim();

export async function connect(transport) {
  const client = new Client({ name: "bench", version: "1" });
  clients.push(client);
  await client.connect(transport);
  await client.listTools(); // From here on it checks each result against its schema.
  return client;
}

const start = (command, args, env) => connect(new StdioClientTransport({ command, args, env, stderr: "ignore" }));

export const ours = (dir, ...flags) => start(binary, ["mcp", "--dir", dir, ...flags]);

export const reference = (dir) =>
  start(process.execPath, [join(here, "node_modules/@modelcontextprotocol/server-memory/dist/index.js")], {
    MEMORY_FILE_PATH: join(dir, "memory.jsonl"),
  });

export const closeAll = () => Promise.all(clients.splice(0).map((client) => client.close()));

// call returns the structured result of a tool that must succeed.
export async function call(client, name, args = {}) {
  const result = await client.callTool({ name, arguments: args });
  if (result.isError) throw new Error(`${name}: ${result.content[0].text}`);
  return result.structuredContent;
}

// allEntities reads every page of the graph.
export async function allEntities(client) {
  const entities = [];
  let cursor;
  do {
    const page = await call(client, "read_graph", { cursor });
    entities.push(...page.entities);
    cursor = page.next;
  } while (cursor);
  return entities;
}

// random returns a seeded source of whole numbers below n.
export function random(seed) {
  let state = seed;
  return (n) => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return Math.floor((state / 2 ** 32) * n);
  };
}

export function median(values) {
  return values.toSorted((a, b) => a - b)[values.length >> 1];
}
