// Building blocks. Whatever agents wrote reaches the page as text nodes only.
import { post, query, session } from "./api.js";

function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false && value !== undefined) element.setAttribute(name, value);
  }
  element.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

export const h = (tag, attributes = {}, ...children) => build(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// visible spells out the characters that would hide or reorder text.
export const visible = (value) =>
  value.replace(/(?![\n\t])[\p{Cc}\p{Bidi_Control}]/gu, (c) => `\\u${c.codePointAt(0).toString(16).padStart(4, "0")}`);

export const cut = (value, most) => (value.length > most ? `${value.slice(0, most).toWellFormed()}…` : value);

// text shows an agent's words, and a long text in full on request.
export function text(value = "", most = 300) {
  const shown = h("bdi", { class: /\S{30}/.test(value.slice(0, most)) && "long" }, visible(cut(value, most)));
  if (value.length > most) shown.append(" ", h("button", { type: "button", onclick: () => shown.replaceChildren(visible(value)) }, "Show all"));
  return shown;
}

export const number = (n) => n.toLocaleString("en");
export const faint = (...children) => h("span", { class: "faint" }, children);
export const badge = (label, tone = "faint") => h("span", { class: `badge ${tone}` }, label);
export const link = (tab, values, ...children) => h("a", { href: `#${tab}?${query(values)}` }, children);
export const card = (title, ...children) => h("section", {}, title && h("h2", {}, title), children);
export const slot = (fact) => [text(fact.subject), " ", faint(text(fact.predicate))];

export function when(instant) {
  const date = new Date(instant);
  const today = date.toDateString() === new Date().toDateString();
  return h("time", { datetime: instant, title: instant }, today ? date.toLocaleTimeString() : date.toLocaleString());
}

export const table = (headings, rows) =>
  h("table", {},
    h("thead", {}, h("tr", {}, headings.map((heading) => h("th", {}, heading)))),
    h("tbody", {}, rows.map((cells) => h("tr", {}, cells.map((cell) => h("td", {}, cell))))));

// empty says that there is nothing to show, and what to do about it.
export const empty = (message, command) =>
  h("div", { class: "empty" }, h("p", {}, message), command && h("p", {}, h("code", {}, command)));

export const noFacts = () => card("", empty("There are no facts that this agent may read. Write one, or import a file:",
  "peerd put facts Project_Alpha has_budget '$100,000'"));

// pager links to the next page of a list, and back to the first.
export const pager = (tab, values, next) =>
  h("p", { class: "row" },
    values.cursor && link(tab, { ...values, cursor: "" }, "First page"),
    next && link(tab, { ...values, cursor: next }, "Next page"));

// action is a button that posts a change. A refusal shows beside it.
export function action(label, path, body) {
  const refusal = h("span", { class: "bad", role: "alert" });
  const button = h("button", {
    type: "button",
    disabled: Boolean(session.viewAs),
    async onclick() {
      button.disabled = true;
      try {
        await post(path, body());
        dispatchEvent(new Event("refresh"));
      } catch (error) {
        refusal.replaceChildren(" ", text(error.message));
        button.disabled = false;
      }
    },
  }, label);
  return h("span", {}, button, refusal);
}
