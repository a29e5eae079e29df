import { get } from "./api.js";
import { action, badge, card, empty, faint, h, pager, slot, table, text } from "./dom.js";
import { pageSize } from "./facts.js";

export const review = {
  title: "Review",
  tools: { ns: "any" },
  async render(values) {
    const page = await get("review", { namespace: values.ns, limit: pageSize, cursor: values.cursor });
    if (page.facts.length === 0) {
      return card("", empty("Nothing awaits review. In a governed namespace every write is a proposal, and shows here:", "peerd namespace set decisions --governed"));
    }
    return card("",
      table(["Record", "State", "Source", "Proposer", "Owner", ""], page.facts.map((fact) => [
        [h("div", {}, slot(fact), " ", badge(text(fact.namespace))), h("strong", {}, text(fact.object))],
        [badge(fact.record.state.replace("_", " "), "warn"), h("div", {}, faint(text(fact.record.why)))],
        [text(fact.source, 80), fact.revision && faint(" at ", text(fact.revision, 40))],
        text(fact.record.proposer),
        text(fact.record.owner),
        h("div", { class: "row" },
          action("Approve", "records/approve", () => ({ id: fact.id, if_version: fact.version })),
          action("Withdraw", "records/withdraw", () => ({ id: fact.id }))),
      ])),
      pager("review", values, page.next));
  },
};
