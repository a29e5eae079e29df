// Times single calls on a large graph, as the client sees them. The servers take
// turns, so both meet the same load on the machine.
import assert from "node:assert/strict";
import { allEntities, call, freshDir, median, ours, random, reference } from "./servers.mjs";

const size = 20_000;
const batch = 1000;
const rounds = 10;
const callsPerRound = 10;

const below = random(1);
const word = () => Array.from({ length: 3 }, () => "bdfgklmnprstvz"[below(14)] + "aeiou"[below(5)]).join("");
const vocabulary = Array.from({ length: 20_000 }, word);
const words = (n) => Array.from({ length: n }, () => vocabulary[below(vocabulary.length)]).join(" ");
const entity = (i) => ({ name: `Entity_${i}`, entityType: `type${i % 20}`, observations: [`Works on ${words(3)}`, `Said ${words(4)}`] });

let created = size;
const rows = {
  "create one entity": () => ["create_entities", { entities: [entity(created++)] }],
  "search for a name": () => ["search_nodes", { query: `Entity_${size / 2 + below(size / 2)}` }],
  "search for a word": () => ["search_nodes", { query: words(1) }],
  "search, no match": () => ["search_nodes", { query: `x${word()}` }],
};

export async function speed() {
  const dir = freshDir();
  const sides = { reference: await reference(freshDir()), holder: await ours(dir, "--as", "one"), second: await ours(dir, "--as", "two") };
  for (let start = 0; start < size; start += batch) {
    const entities = Array.from({ length: batch }, (_, i) => entity(start + i));
    for (const client of [sides.reference, sides.holder]) await call(client, "create_entities", { entities });
  }
  assert.equal((await allEntities(sides.second)).length, size);

  console.log(`speed: median ms of ${rounds * callsPerRound} calls at ${size} entities; the second process goes through the holder`);
  const table = {};
  for (const [row, make] of Object.entries(rows)) {
    const times = { reference: [], holder: [], second: [] };
    for (let round = 0; round < rounds; round++) {
      for (const [side, client] of Object.entries(sides)) {
        for (let i = 0; i < callsPerRound; i++) {
          const [name, args] = make();
          const start = performance.now();
          const { entities } = await call(client, name, args);
          times[side].push(performance.now() - start);
          const wanted = args.entities?.[0].name ?? (args.query.startsWith("Entity_") ? args.query : undefined);
          if (wanted) assert.equal(entities[0].name, wanted);
        }
      }
    }
    const [theirs, holder, second] = Object.values(times).map(median);
    const rounded = (x) => Number(x.toPrecision(3));
    table[row] = { reference: rounded(theirs), holder: rounded(holder), second: rounded(second), "ratio of the slower": rounded(theirs / Math.max(holder, second)) };
  }
  console.table(table);
}
