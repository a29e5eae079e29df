import { get, query } from "./api.js";
import { badge, card, empty, faint, h, link, pager, slot, table, text, when } from "./dom.js";
import { brief, pageSize } from "./facts.js";

const tones = { created: "good", superseded: "warn", deleted: "bad", void: "bad" };

const what = (event) => [
  event.subject ? [slot(event), event.object && [" ", h("strong", {}, text(event.object, 120))]] : text(event.detail),
  event.previous && event.previous.object !== event.object && h("div", {}, faint("was ", text(event.previous.object, 120))),
  event.void && h("div", { class: "bad" }, text(event.void)),
];

// local writes a date as a datetime-local input takes it.
const local = (date) => new Date(date - date.getTimezoneOffset() * 60000).toISOString().slice(0, 19);

// past shows the facts at values.at, which is an event or a time, or else now.
async function past(values, events, fallback) {
  const index = events.findIndex((event) => event.id === values.at);
  const namespace = values.ns || events[index]?.namespace || fallback;
  const time = events[index]?.time ?? (Date.parse(values.at) ? values.at : "");
  const go = (at) => { location.hash = `timeline?${query({ ...values, at })}`; };
  const page = namespace && await get("facts", { namespace, subject: values.subject, predicate: values.predicate, at: values.at, limit: pageSize });
  return card([namespace && [text(namespace), " "], values.at ? ["as it was", time && [" at ", when(time)]] : "now"],
    h("input", {
      type: "range", id: "slider", "aria-label": "Event", min: 0, max: events.length, value: index < 0 ? events.length : events.length - 1 - index,
      onchange: ({ target }) => go(events[events.length - 1 - target.value]?.id),
    }),
    h("p", { class: "row" },
      h("input", {
        type: "datetime-local", id: "moment", "aria-label": "Time", step: 1, value: local(time ? new Date(time) : new Date()),
        onchange: ({ target }) => target.value && go(new Date(target.value).toISOString()),
      }),
      values.at && link("timeline", { ...values, at: "" }, "Back to now")),
    page?.facts?.length ? brief(page.facts) : empty("No facts stood then."),
    page?.next && h("p", { class: "faint" }, `These are the first ${pageSize}. Name a subject to see others.`));
}

export const timeline = {
  title: "Timeline",
  tools: { ns: "any", search: { name: "subject", hint: "Only this subject" } },
  async render(values, { namespace }) {
    if (values.subject) values = { ...values, ns: namespace };
    const page = await get("events", {
      namespace: values.ns, subject: values.subject, predicate: values.predicate, agent: values.agent, reverse: true, limit: pageSize, cursor: values.cursor,
    });
    if (page.events.length === 0) return card("", empty("Nothing has happened here yet. Every write and every change of rights will show in order."));
    const rows = page.events.map((event) => [
      link("timeline", { ...values, at: event.id }, when(event.time)),
      text(event.agent),
      badge(event.action === "policy" ? event.op.replace("_", " ") : event.action, tones[event.action]),
      what(event),
    ]);
    return h("div", { class: "columns" },
      card("Events, latest first", table(["When", "Agent", "Action", "What"], rows), pager("timeline", values, page.next)),
      await past(values, page.events, namespace));
  },
};
