import { get } from "./api.js";
import { action, badge, card, empty, faint, h, link, pager, slot, text, when } from "./dom.js";

const mostSides = 8;

function conflict(c) {
  const resolve = (label, value) => action(label, "conflicts/resolve", () => ({
    namespace: c.namespace, subject: c.subject, predicate: c.predicate, if_version: c.version, value: value(),
  }));
  const other = h("input", { placeholder: "Another value", "aria-label": "Another value" });
  return card([slot(c), " ", badge(text(c.namespace)), " ", c.disputed ? badge("disputed", "bad") : badge(`${c.type} conflict`, "warn")],
    h("p", {}, text(c.resolution.rationale, 1000), " ", faint("Rule: ", text(c.strategy), ".")),
    h("div", { class: "sides" }, c.claims.slice(0, mostSides).map((claim) => {
      const current = claim.id === c.current?.id;
      return h("div", { class: current ? "side current" : "side" },
        h("span", { class: "big" }, text(claim.object, 120)),
        h("p", {}, text(claim.agent), faint(` · confidence ${claim.confidence} · `, when(claim.time)), current && [" ", badge("current", "good")]),
        claim.source && h("p", {}, faint("source: ", text(claim.source, 80))),
        resolve("Keep this", () => claim.object));
    })),
    h("div", { class: "row" },
      other, resolve("Resolve", () => other.value),
      link("timeline", { ns: c.namespace, subject: c.subject, predicate: c.predicate }, c.claims.length > mostSides ? `All ${c.claims.length} claims` : "History")));
}

export const conflicts = {
  title: "Conflicts",
  tools: { ns: "any" },
  async render(values) {
    const page = await get("conflicts", { namespace: values.ns, subject: values.subject, predicate: values.predicate, limit: 20, cursor: values.cursor });
    if (page.conflicts.length === 0) return card("", empty("No conflicts are open. When agents disagree, their claims show here side by side."));
    return [page.conflicts.map(conflict), pager("conflicts", values, page.next)];
  },
};
