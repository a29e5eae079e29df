import { get } from "./api.js";
import { badge, card, empty, faint, h, link, noFacts, pager, table, text, when } from "./dom.js";

export const pageSize = 50;

function value(fact) {
  const why = { ns: fact.namespace, subject: fact.subject, predicate: fact.predicate };
  return [
    fact.dispute ? link("conflicts", why, badge("disputed", "bad")) : text(fact.object),
    !fact.dispute && fact.rivals && [" ", link("conflicts", why, badge(fact.rivals.length === 1 ? "1 rival" : `${fact.rivals.length} rivals`, "warn"))],
    fact.agreeing && [" ", badge(`${fact.agreeing.length + 1} agents`, "good")],
    fact.source && h("div", {}, faint("source: ", text(fact.source, 80))),
  ];
}

const cells = (fact) => [link("graph", { ns: fact.namespace, node: fact.subject }, text(fact.subject)), text(fact.predicate), value(fact)];

// brief is the three columns that fit beside something else.
export const brief = (facts) => table(["Subject", "Predicate", "Value"], facts.map(cells));

export const facts = {
  title: "Facts",
  tools: { ns: "one", search: { name: "q", hint: "Search facts and memories" } },
  async render(values, { namespace }) {
    if (!namespace) return noFacts();
    const page = values.q
      ? await get("search", { q: values.q, namespace: values.ns, limit: pageSize })
      : await get("facts", { namespace, limit: pageSize, cursor: values.cursor });
    if (page.facts.length === 0) {
      return card("", values.q ? empty("Nothing matches. Try fewer or other words.") : empty("This namespace has no current facts. The timeline has its history."));
    }
    return card("",
      page.incomplete && h("p", { class: "warn" }, "Some writes cannot be read yet, and are not shown."),
      table(["Subject", "Predicate", "Value", "Confidence", "Agent", "Namespace", "Written"], page.facts.map((fact) => [
        ...cells(fact),
        fact.dispute ? "" : fact.confidence,
        text(fact.agent),
        text(fact.namespace),
        !fact.dispute && link("timeline", { ns: fact.namespace, subject: fact.subject, predicate: fact.predicate }, when(fact.time)),
      ])),
      !values.q && pager("facts", values, page.next));
  },
};
