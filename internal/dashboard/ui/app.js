// The frame: who is signed in, which tab shows, and when it is drawn again.
import { get, query, session, signIn, untilChange } from "./api.js";
import { conflicts } from "./conflicts.js";
import { card, empty, faint, h, text, visible } from "./dom.js";
import { facts } from "./facts.js";
import { graph } from "./graph.js";
import { overview } from "./overview.js";
import { review } from "./review.js";
import { timeline } from "./timeline.js";

const tabs = new Map(Object.entries({ overview, facts, graph, conflicts, review, timeline }));
const pause = 1000;
const byID = (id) => document.getElementById(id);

// here returns the tab and its values, which live in the address.
function here() {
  const [name, search] = location.hash.slice(1).split("?");
  return { name: tabs.has(name) ? name : "overview", values: Object.fromEntries(new URLSearchParams(search)) };
}

// fill keeps the keyboard's place, and leaves alone what has not changed.
function fill(id, ...children) {
  const [target, fresh, focused] = [byID(id), h("div", {}, children), document.activeElement.id];
  if (target.innerHTML === fresh.innerHTML && id !== "view") return;
  target.replaceChildren(...fresh.childNodes);
  if (focused) byID(focused)?.focus();
}

const option = (value, label, chosen) => h("option", { value, selected: value === chosen }, visible(label));

function tools(name, values, { namespaces, namespace }) {
  const { ns, search } = tabs.get(name).tools ?? {};
  const all = ns === "any" || values.q;
  return [
    ns && namespaces.length > 0 && h("select", { id: "ns", name: "ns", "aria-label": "Namespace", onchange: () => byID("tools").requestSubmit() },
      all && option("", "All namespaces", values.ns),
      namespaces.map((n) => option(n.name, n.name, all ? values.ns : namespace))),
    search && h("input", { id: "search", type: "search", name: search.name, value: values[search.name], placeholder: search.hint, "aria-label": search.hint }),
  ];
}

async function who() {
  const [{ agent }, { agents }] = await Promise.all([get("status", {}, { own: true }), get("agents", {}, { own: true })]);
  const others = agents.filter((a) => !a.removed && a.name !== agent);
  return [
    faint("Signed in as ", text(agent)),
    others.length > 0 && h("select", {
      id: "view-as", "aria-label": "View as",
      onchange({ target }) {
        session.viewAs = target.value;
        history.replaceState(null, "", `#${here().name}`);
        start();
      },
    }, option("", "View as…", session.viewAs), others.map((a) => option(a.key, `Viewing as ${a.name}`, session.viewAs))),
  ];
}

function report(error) {
  const signedOut = error?.code === "unauthenticated";
  byID("alert").hidden = !error || signedOut;
  fill("alert", error && text(error.code ? error.message : "The peer does not answer, so this may be out of date. Trying again…", 1000));
  if (error?.code) fill("view", signedOut && card("", empty("To sign in, open the link that this command prints:", "peerd ui")));
  if (signedOut) ["who", "tools"].forEach((id) => fill(id));
}

let drawings = 0;

async function draw() {
  const [turn, { name, values }] = [++drawings, here()];
  fill("tabs", [...tabs].map(([id, tab]) => h("a", { href: `#${id}?${query({ ns: values.ns })}`, "aria-current": id === name && "page" }, tab.title)));
  try {
    const [status, { namespaces }, signedIn] = await Promise.all([get("status"), get("namespaces"), who()]);
    const largest = namespaces.reduce((a, b) => (b.facts > a.facts ? b : a), namespaces[0]);
    const context = { status, namespaces, namespace: values.ns || largest?.name };
    if (turn !== drawings) return;
    fill("who", signedIn);
    fill("tools", tools(name, values, context));
    const view = await tabs.get(name).render(values, context);
    if (turn !== drawings) return;
    fill("view", view);
    report(null);
  } catch (error) {
    if (turn === drawings) report(error);
  }
}

// redraw waits while someone is typing in the view.
async function redraw() {
  const typing = () => byID("view").contains(document.activeElement) && document.activeElement.matches("input:not([type=range])");
  while (typing() || document.hidden) await sleep();
  await draw();
}

const sleep = () => new Promise((resolve) => setTimeout(resolve, pause));

let following = new AbortController();

// start draws the page, and again after every change.
async function start() {
  following.abort();
  const { signal } = (following = new AbortController());
  for (let show = draw; !signal.aborted; show = redraw) {
    await untilChange(signal, show).catch((error) => signal.aborted || report(error));
    await sleep();
  }
}

addEventListener("hashchange", () => (signIn() ? start() : draw()));
addEventListener("refresh", draw);
byID("tools").addEventListener("submit", (event) => {
  event.preventDefault();
  const chosen = Object.fromEntries(new FormData(event.target));
  // A first search looks everywhere, unless a namespace was asked for.
  if (chosen.q && !here().values.q) chosen.ns = here().values.ns;
  location.hash = `${here().name}?${query(chosen)}`;
});
setInterval(() => tabs.get(here().name).polls && !document.hidden && draw(), 2 * pause);
signIn();
start();
