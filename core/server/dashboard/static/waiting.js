// Waiting applications, oldest first. Opening one asks the engine about its first waiting pod.

import { ask } from "./api.js";
import { Rows, byId, element, facts, setText, whenChanged } from "./dom.js";
import { age, count } from "./words.js";

const rows = new Rows(byId("waiting"), {
  key: (each) => JSON.stringify([each.namespace, each.name, each.queue, each.user, each.reason]),
  create(each) {
    const summary = element(
      "summary",
      "",
      element("span", "name", element("span", "quiet", `${each.namespace}/`), each.name),
      element("span", "quiet", each.queue || "–"),
      element("span", "quiet", each.user),
      element("span", "pods number"),
      element("span", "age number"),
      element("span", `reason ${each.reason}`, each.reason || "In line"),
    );
    const row = element("details", "", summary, element("div", "why", "Asking the scheduler…"));
    row.addEventListener("toggle", () => explain(row));
    return row;
  },
  update(row, each) {
    row.dataset.uid = each.uid;
    setText(row.querySelector(".pods"), count(each.pods, "pod"));
    setText(row.querySelector(".age"), each.age);
  },
});

async function explain(row) {
  if (!row.open || row.ariaBusy) return;
  row.ariaBusy = "true";
  const why = await ask(`dashboard/why/${encodeURIComponent(row.dataset.uid)}`).catch((error) => ({
    message: `No explanation: ${error.message}`,
    facts: [],
  }));
  row.ariaBusy = null;
  const panel = row.querySelector(".why");
  whenChanged(panel, why, () => panel.replaceChildren(element("p", "", why.message), facts(why.facts)));
}

export function showWaiting({ now, waiting, waitingMatches, waitingPods }) {
  rows.show(waiting.map((each) => ({ ...each, age: age(now - each.since) })));
  let note = "Oldest first. Open one to see why it waits.";
  if (!waiting.length) note = waitingPods ? "No application matches." : "Nothing is waiting.";
  if (waitingMatches > waiting.length) {
    note = `The oldest ${waiting.length} of ${waitingMatches.toLocaleString("en")}. Search to find others.`;
  }
  setText(byId("waiting-note"), note);
  byId("waiting").querySelectorAll("details[open]").forEach(explain);
}
