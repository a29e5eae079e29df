// Runs the parts named, or all. A failed check ends it with a non-zero status.
import { same } from "./same.mjs";
import { closeAll } from "./servers.mjs";
import { shared } from "./shared.mjs";
import { speed } from "./speed.mjs";

const parts = { same, shared, speed };
const names = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(parts);
for (const name of names) {
  if (!Object.hasOwn(parts, name)) throw new Error(`no part is called ${name}: choose from ${Object.keys(parts).join(", ")}`);
}
for (const name of names) {
  try {
    await parts[name]();
  } finally {
    await closeAll();
  }
}
