// Two servers write to one memory at once, and a second peer reads what they wrote.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { ResourceUpdatedNotificationSchema } from "@modelcontextprotocol/sdk/types.js";
import { allEntities, call, connect, freshDir, ours, peerd, reference } from "./servers.mjs";

const callsEach = 200;

async function race(name, clients) {
  const creations = clients.flatMap((client, c) =>
    Array.from({ length: callsEach }, (_, i) =>
      call(client, "create_entities", { entities: [{ name: `e-${c}-${i}`, entityType: "item", observations: [`number ${i}`] }] }),
    ),
  );
  const acknowledged = (await Promise.allSettled(creations)).filter((r) => r.value?.entities.length === 1).length;
  const kept = (await allEntities(clients[0])).length;
  console.log(`shared: ${name} acknowledged ${acknowledged} of ${creations.length} creations, and kept ${kept}`);
  return kept;
}

export async function shared() {
  const file = freshDir();
  await race("the reference", await Promise.all([reference(file), reference(file)]));

  const dir = freshDir();
  const near = await Promise.all([ours(dir, "--as", "one"), ours(dir, "--as", "two")]);
  assert.equal(await race("Factmesh", near), 2 * callsEach);

  const { id } = await call(near[0], "remember", { content: "The keeper prefers night shifts" });
  const far = await ours(freshDir(), "--join", peerd(dir, "invite", "far", "--write", "shared/*"));
  assert.equal((await allEntities(far)).length, 2 * callsEach);
  assert.equal((await call(far, "recall", { query: "which shift does the keeper prefer?" })).memories[0].id, id);
  const told = new Promise((resolve, reject) => {
    near[1].setNotificationHandler(ResourceUpdatedNotificationSchema, resolve);
    setTimeout(reject, 60_000, new Error("no notification came")).unref();
  });
  await near[1].subscribeResource({ uri: "memory://knowledge-graph" });
  const entities = [{ name: "Lighthouse", entityType: "place", observations: ["Painted in spring"] }];
  await call(far, "create_entities", { entities });
  await told;
  assert.deepEqual((await call(near[1], "search_nodes", { query: "spring painting" })).entities, entities);
  console.log("shared: a second peer read them all and recalled a note, and its own write was announced and found on the first, with no daemon on either");

  const { url } = JSON.parse(readFileSync(join(dir, "api.json")));
  const headers = { Authorization: `Bearer ${peerd(dir, "agent", "token", "one")}` };
  const overHTTP = await connect(new StreamableHTTPClientTransport(new URL("/mcp", url), { requestInit: { headers } }));
  assert.deepEqual((await call(overHTTP, "open_nodes", { names: ["Lighthouse"] })).entities, entities);
  console.log("shared: streamable HTTP shows the same");
}
