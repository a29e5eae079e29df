import { get } from "./api.js";
import { badge, card, empty, h, link, noFacts, number, table, text, when } from "./dom.js";

const mostRows = 50;

function lag(peer, status) {
  const behind = status.deltas - peer.deltas;
  if (peer.in_step) return badge("in step", "good");
  return badge(behind ? `${number(Math.abs(behind))} deltas ${behind > 0 ? "behind" : "ahead"}` : "syncing", "warn");
}

function skew(seconds) {
  if (Math.abs(seconds) < 1) return "under 1 s";
  return h("span", { class: Math.abs(seconds) > 60 && "bad" }, `${number(Math.round(Math.abs(seconds)))} s ${seconds > 0 ? "ahead" : "behind"}`);
}

const shortID = (id) => h("code", { title: id }, `…${id.slice(-8)}`);

function peers(status) {
  const rows = [
    ...status.peers.map((p) => [text(p.agent), shortID(p.id), [lag(p, status), p.relayed && [" ", badge("relayed")]], skew(p.skew_seconds)]),
    ...(status.unreachable ?? []).map((p) => ["", shortID(p.id), badge("unreachable", "bad"), ""]),
  ];
  return rows.length ? table(["Agent", "Peer", "Lag", "Clock skew"], rows) : empty("No other peer is connected. Invite one:", "peerd invite NAME --role writer");
}

const tile = (value, label) => card("", h("span", { class: "big" }, number(value)), h("span", { class: "faint" }, label));

const top = (headings, rows, what) => [table(headings, rows.slice(0, mostRows)), rows.length > mostRows && h("p", { class: "faint" }, `The other ${what} are not shown.`)];

export const overview = {
  title: "Overview",
  polls: true,
  async render(_, { status, namespaces }) {
    const { activity } = await get("activity");
    activity.sort((a, b) => new Date(b.last_write) - new Date(a.last_write));
    const notes = [
      (status.warnings ?? []).map((warning) => h("p", { class: "warn" }, text(warning, 1000))),
      (status.advice ?? []).map((advice) => h("p", { class: "faint" }, text(advice, 1000))),
    ].flat();
    return [
      h("div", { class: "tiles" },
        tile(status.facts, "facts"), tile(namespaces.length, "namespaces"), tile(status.peers.length, "peers connected"), tile(status.deltas, "deltas in the log")),
      namespaces.length === 0 && noFacts(),
      h("div", { class: "columns" },
        h("div", { class: "stack" },
          card("Peers", peers(status)),
          namespaces.length > 0 && card("Namespaces", top(["Name", "Facts", "Rules"], namespaces.map((ns) => [
            link("facts", { ns: ns.name }, text(ns.name)),
            number(ns.facts),
            [ns.rules.strategy?.name, ns.rules.governed && "governed", ns.rules.append_only && "append-only", ns.consistency].filter((rule) => rule && rule !== "eventual").map((rule) => [badge(text(rule)), " "]),
          ]), "namespaces"))),
        card("Agents' activity", activity.length === 0 ? empty("No agent has written anything yet.") : top(["Agent", "Operations", "Namespaces", "Last write"],
          activity.map((a) => [link("timeline", { agent: a.key }, text(a.agent)), number(a.operations), number(a.namespaces), when(a.last_write)]), "agents"))),
      notes.length > 0 && card("Health", notes),
    ];
  },
};
