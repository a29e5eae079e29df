// The same random calls go to both servers, which must give the same results and
// hold the same graph, in the same order, after each.
import assert from "node:assert/strict";
import Ajv07 from "ajv";
import Ajv2020 from "ajv/dist/2020.js";
import { freshDir, ours, random, reference } from "./servers.mjs";

const seeds = 20;
const callsPerSeed = 300;

// Many of these are strings that a subject, a predicate or an object cannot be.
const odd = ["", " ", '""', '" a"', " a", "a ", "caf\u00e9", "cafe\u0301", "ΟΔΟΣ", "İzmir", "東京", "🙂", "a\nb", "\u0000", "<b>&", "\\"];
const names = ["Alice", "alice", "Bob", "Project_Alpha", "a", ...odd];
const types = ["person", "project", "Place", ...odd.slice(0, 5)];
const verbs = ["knows", "works at", "observation", "entityType", '"observation"', ...odd.slice(0, 6)];
const notes = ["Likes tea", "likes coffee", "Runs the budget", "person", '"Quoted"', ...odd];
const queries = ["ALI", "tea", "budgets running", "οδος", "i̇z", "京", "son", "e", "nowhere", "aliceperson", ...odd];

function calls(seed) {
  const below = random(seed);
  const pick = (from) => from[below(from.length)];
  // Nothing is repeated within a list, where the reference would store it twice.
  const some = (most, make, key = JSON.stringify) => [
    ...new Map(Array.from({ length: below(most + 1) }, make).map((item) => [key(item), item])).values(),
  ];
  const texts = () => some(4, () => pick(notes));
  const entity = () => ({ name: pick(names), entityType: pick(types), observations: texts() });
  const made = [];
  const relation = () => made[made.push({ from: pick(names), to: pick(names), relationType: pick(verbs) }) - 1];
  const makers = [
    () => ["create_entities", { entities: some(4, entity, (e) => e.name), unknown: 1 }],
    () => ["create_relations", { relations: some(5, relation) }],
    () => ["add_observations", { observations: some(2, () => ({ entityName: pick(names), contents: texts() })) }],
    () => ["delete_entities", { entityNames: some(2, () => pick(names)) }],
    () => ["delete_observations", { deletions: some(3, () => ({ entityName: pick(names), observations: texts() })) }],
    () => ["delete_relations", { relations: some(3, () => pick(made) ?? relation()) }],
    () => ["open_nodes", { names: some(4, () => pick(names)) }],
    () => ["search_nodes", { query: pick(queries) }],
    () => pick([["read_graph", {}], ["create_entities", { entities: [{ name: "x" }] }], ["open_nodes", { names: null }], ["search_nodes", { query: 7 }]]),
  ];
  return Array.from({ length: callsPerSeed }, () => pick(makers)());
}

// withoutRanked takes out of our search the entities that follow the reference's.
function withoutRanked(found, count) {
  const entities = found.entities.slice(0, count);
  const kept = new Set(entities.map((e) => e.name));
  return { entities, relations: found.relations.filter((r) => kept.has(r.from) || kept.has(r.to)) };
}

const parsed = ({ content: [{ text }] }) => (/^[[{]/.test(text) ? JSON.parse(text) : text);

async function graphOf(client) {
  const { contents } = await client.readResource({ uri: "memory://knowledge-graph" });
  return JSON.parse(contents[0].text);
}

// shape leaves out of a schema what only describes it.
function shape({ type, required, properties, items }) {
  const listed = Object.entries(properties ?? {}).filter(([name]) => required?.includes(name));
  return { type, properties: Object.fromEntries(listed.map(([name, s]) => [name, shape(s)])), items: items && shape(items) };
}

async function schemas(theirs, mine) {
  const { tools } = await mine.listTools();
  for (const schema of tools.flatMap((tool) => [tool.inputSchema, tool.outputSchema])) {
    assert(!JSON.stringify(schema).includes("$schema"));
    for (const Ajv of [Ajv07, Ajv2020]) new Ajv({ strict: true, allowUnionTypes: true }).compile(schema);
  }
  for (const want of (await theirs.listTools()).tools) {
    const got = tools.find((tool) => tool.name === want.name);
    assert.deepEqual(shape(got.inputSchema), shape(want.inputSchema));
    assert.deepEqual(shape(got.outputSchema), shape(want.outputSchema));
    assert.deepEqual(got.annotations, want.annotations);
  }
  console.log(`same: the schemas of ${tools.length} tools are valid in draft-07 and 2020-12`);
}

export async function same() {
  let refused = 0;
  let ranked = 0;
  for (let seed = 1; seed <= seeds; seed++) {
    const both = await Promise.all([reference(freshDir()), ours(freshDir(), "--as", "bench")]);
    if (seed === 1) await schemas(...both);
    for (const [i, [name, args]] of calls(seed).entries()) {
      const [want, got] = await Promise.all(both.map((client) => client.callTool({ name, arguments: args })));
      try {
        assert.equal(Boolean(got.isError), Boolean(want.isError));
        if (want.isError) {
          refused++;
        } else if (name === "search_nodes") {
          const count = want.structuredContent.entities.length;
          ranked += got.structuredContent.entities.length > count;
          assert.deepEqual(withoutRanked(got.structuredContent, count), want.structuredContent);
        } else {
          assert.deepEqual(got.structuredContent, want.structuredContent);
          assert.deepEqual(parsed(got), parsed(want));
        }
        assert.deepEqual(await graphOf(both[1]), await graphOf(both[0]));
      } catch (cause) {
        throw new Error(`seed ${seed}, call ${i}: ${name} ${JSON.stringify(args)} gave ${JSON.stringify(got.content)}`, { cause });
      }
    }
    await Promise.all(both.map((client) => client.close()));
  }
  console.log(`same: ${seeds * callsPerSeed} calls gave the same results and graphs; both refused ${refused}, and ${ranked} searches added ranked matches`);
}
