import { get, query } from "./api.js";
import { card, cut, empty, h, noFacts, svg, visible } from "./dom.js";
import { place } from "./layout.js";

const [width, height, mostEdges] = [1200, 620, 60];

function draw(facts, namespace, focus) {
  const nodes = new Map();
  const node = (name) => nodes.get(name) ?? nodes.set(name, { name }).get(name);
  // Facts between the same two nodes share a line.
  const lines = Map.groupBy(facts, (fact) => JSON.stringify([fact.subject, fact.object]));
  const edges = [...lines.values()].map((same) => ({
    from: node(same[0].subject), to: node(same[0].object), label: same.map((fact) => fact.predicate).join(", "),
  }));
  place([...nodes.values()], edges, width, height);
  const label = (attributes, words) => svg("text", attributes, visible(cut(words, 26)));
  return svg("svg", { class: "graph", viewBox: `0 0 ${width} ${height}`, "aria-label": "The knowledge graph" },
    svg("marker", { id: "arrow", viewBox: "0 0 10 10", refX: 20, refY: 5, markerWidth: 8, markerHeight: 8, orient: "auto" }, svg("path", { d: "M0 0 10 5 0 10z" })),
    edges.map(({ from, to }) => svg("line", { x1: from.x, y1: from.y, x2: to.x, y2: to.y, "marker-end": "url(#arrow)" })),
    edges.map(({ from, to, label: words }) => label({ class: "faint", x: from.x * 0.45 + to.x * 0.55, y: from.y * 0.45 + to.y * 0.55 }, words)),
    [...nodes.values()].map(({ name, x, y }) =>
      svg("a", { href: `#graph?${query({ ns: namespace, node: cut(name, 4000) })}`, class: name === focus && "focus" },
        svg("title", {}, visible(cut(name, 300))), svg("circle", { cx: x, cy: y, r: 7 }), label({ x, y: y - 12 }, name))));
}

export const graph = {
  title: "Graph",
  tools: { ns: "one", search: { name: "node", hint: "Centre on a subject or a value" } },
  async render(values, { namespace }) {
    if (!namespace) return noFacts();
    const found = values.node
      ? await get("graph/neighbours", { node: values.node, namespace, depth: 2, limit: mostEdges })
      : await get("graph", { namespace, limit: mostEdges });
    if (found.facts.length === 0) return card("", empty(values.node ? "No fact here has that subject or value." : "This namespace has no facts to draw."));
    return card("", draw(found.facts, namespace, values.node),
      h("p", { class: "faint" }, found.facts.length === mostEdges && `These are the first ${mostEdges} facts. `, "Select a node to see what surrounds it."));
  },
};
