// The queue tree. A bar is as long as the queue's maximum, or the nearest one above it.

import { Rows, byId, element, setText, whenChanged } from "./dom.js";
import { amount, count, title } from "./words.js";

const OPEN_UP_TO = 60;
const MOST_ROWS = 300;
const MOST_RESOURCES = 5;

const chosen = new Map(); // Whether the reader has opened or closed a path.
let latest = [[], ""];

const parentOf = (path) => path.slice(0, Math.max(path.lastIndexOf("."), 0));

function* lineage(path) {
  for (; path; path = parentOf(path)) yield path;
}

const rows = new Rows(byId("queues"), {
  key: (queue) => `${queue.isParent} ${queue.path}`,
  create({ path, isParent }) {
    const label = element(isParent ? "button" : "span", "queue", path.split(".").at(-1));
    label.title = path;
    label.style.setProperty("--depth", path.split(".").length - 1);
    if (isParent) {
      label.addEventListener("click", () => {
        chosen.set(path, label.ariaExpanded !== "true");
        showQueues(...latest);
      });
    }
    const head = element("th", "", label, element("span", "draining"));
    head.scope = "row";
    const row = element("tr", "", head);
    row.dataset.path = path;
    return row;
  },
  update(row, queue) {
    const [head, ...cells] = row.children;
    if (queue.isParent) head.firstChild.ariaExpanded = queue.isOpen;
    setText(head.lastChild, queue.isDraining ? "draining" : "");
    cells.forEach((cell) => cell.remove());
    const waiting = queue.waiting ? count(queue.waiting, "pod") : "";
    row.append(...queue.bars.map(bar), element("td", "number", waiting));
  },
});

function bar({ resource, used, guaranteed, max, whole }) {
  const length = Math.max(whole, used, guaranteed ?? 0, 1);
  const part = (className, from, to) => {
    const made = element("i", className);
    made.style.left = `${(100 * from) / length}%`;
    if (to !== undefined) made.style.width = `${(100 * (to - from)) / length}%`;
    return made;
  };
  const within = Math.min(used, guaranteed ?? used);
  const track = element("div", "bar", part("within", 0, within), part("beyond", within, used));
  if (guaranteed !== undefined) track.append(part("tick", guaranteed));
  const terms = Object.entries({ guaranteed, max })
    .filter(([, n]) => n !== undefined)
    .map(([name, n]) => `${name} ${amount(resource, n)}`);
  const usage = element("b", max !== undefined && used >= max && used ? "full" : "", amount(resource, used));
  return element("td", "", element("div", "figures", usage, element("span", "quiet", terms.join(", "))), track);
}

function resourcesIn([root, ...others]) {
  const limited = others.flatMap((queue) => Object.keys({ ...queue.guaranteed, ...queue.max }));
  const devices = Object.keys(root.max).filter((name) => name.includes("/"));
  return [...new Set(["cpu", "memory", ...[...limited, ...devices].sort()])].slice(0, MOST_RESOURCES);
}

export function showQueues(queues, search) {
  latest = [queues, search];
  const byPath = new Map(queues.map((queue) => [queue.path, queue]));
  const parents = new Set(queues.map((queue) => parentOf(queue.path)));
  const waiting = new Map();
  for (const queue of queues) {
    for (const path of lineage(queue.path)) waiting.set(path, (waiting.get(path) ?? 0) + queue.waiting);
  }
  const found = new Set(
    search ? queues.filter(({ path }) => path.includes(search)).flatMap(({ path }) => [...lineage(path)]) : [],
  );
  const isOpen = (path) => search !== "" || (chosen.get(path) ?? (path === "root" || queues.length <= OPEN_UP_TO));
  const shown = queues.filter(({ path }) => (search ? found.has(path) : [...lineage(parentOf(path))].every(isOpen)));

  const resources = resourcesIn(queues);
  const columns = ["Queue", ...resources.map(title), "Waiting"];
  whenChanged(byId("queue-columns"), columns, () =>
    byId("queue-columns").replaceChildren(...columns.map((name) => element("th", "", name))),
  );
  rows.show(
    shown.slice(0, MOST_ROWS).map(({ path, isDraining, used, guaranteed, max }) => ({
      path,
      isDraining,
      isParent: parents.has(path),
      isOpen: isOpen(path),
      waiting: waiting.get(path),
      bars: resources.map((resource) => ({
        resource,
        used: used[resource] ?? 0,
        guaranteed: guaranteed[resource],
        max: max[resource],
        whole: [...lineage(path)].map((each) => byPath.get(each).max[resource]).find((n) => n !== undefined) ?? 0,
      })),
    })),
  );
  let note = shown.length ? count(queues.length, "queue") : "No queue matches.";
  if (shown.length > MOST_ROWS) note = `The first ${MOST_ROWS} of ${count(shown.length, "queue")}. Search to find others.`;
  setText(byId("queues-note"), note);
}
