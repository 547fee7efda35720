// The map of nodes. A cell's colour is the node's health, and its level the fullest resource.

import { ask } from "./api.js";
import { Rows, byId, element, facts, setText, whenChanged } from "./dom.js";
import { amount, count, title } from "./words.js";

const HEALTHS = ["healthy", "degraded", "cordoned", "unavailable"];
const SIZES = [[60, "large"], [1200, "medium"], [Infinity, "small"]];
const LISTED_PODS = 30;

const map = byId("nodes");
const panel = byId("node");
let chosen = "";
let asking = null;

const cells = new Rows(map, {
  key: ([name]) => name,
  create([name]) {
    const cell = element("div", "", element("span", "", name), element("small"));
    Object.assign(cell, { id: `node:${name}`, role: "option", ariaSelected: name === chosen });
    cell.dataset.name = name;
    return cell;
  },
  update(cell, [name, health, percent, resource]) {
    const level = percent ? `${title(resource)} ${percent}%` : "empty";
    cell.className = health;
    cell.style.setProperty("--level", `${Math.min(percent, 100)}%`);
    cell.title = cell.ariaLabel = `${name}: ${health}, ${level}`;
    setText(cell.lastChild, health === "healthy" ? level : `${health}, ${level}`);
  },
});

function choose(cell) {
  if (!cell || cell.dataset.name === chosen) return;
  cells.get(chosen)?.setAttribute("aria-selected", false);
  chosen = cell.dataset.name;
  cell.ariaSelected = true;
  map.setAttribute("aria-activedescendant", cell.id);
  cell.scrollIntoView({ block: "nearest" });
  asking?.abort();
  describe();
}

map.addEventListener("click", (event) => choose(event.target.closest("[role=option]")));
map.addEventListener("keydown", (event) => {
  const all = [...map.children];
  const at = all.indexOf(cells.get(chosen));
  const across = getComputedStyle(map).gridTemplateColumns.split(" ").length;
  const steps = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -across, ArrowDown: across };
  const jumps = { Home: 0, End: all.length - 1 };
  if (event.altKey || !(event.key in steps || event.key in jumps)) return;
  event.preventDefault();
  choose(all[jumps[event.key] ?? (at < 0 ? 0 : at + steps[event.key])]);
});

async function describe() {
  const mine = (asking = new AbortController());
  const path = `ws/v1/partition/default/node/${encodeURIComponent(chosen)}`;
  const node = await ask(path, mine.signal).catch((error) => error.message);
  if (mine.signal.aborted) return;
  asking = null;
  whenChanged(panel, node, () =>
    panel.replaceChildren(...(typeof node === "string" ? [element("p", "quiet", node)] : details(node))),
  );
}

function details({ nodeID, health, taints, capacity = {}, available = {}, allocations = [], foreignAllocations = [] }) {
  const room = Object.entries(capacity)
    .filter(([, n]) => n)
    .map(([name, n]) => [title(name), `${amount(name, n - available[name])} of ${amount(name, n)}`])
    .sort();
  const marks = taints.map(({ key, value, effect }) => ["Taint", `${key}${value ? `=${value}` : ""}:${effect}`]);
  const pods = [...allocations, ...foreignAllocations].map(({ allocationTags: tags }) => {
    const name = `${tags["kubernetes.io/meta/namespace"]}/${tags["kubernetes.io/meta/podName"]}`;
    return element("li", "", tags.foreign ? `${name} (another scheduler's)` : name);
  });
  const more = pods.length > LISTED_PODS ? [element("li", "", `and ${pods.length - LISTED_PODS} more`)] : [];
  return [
    element("h3", "", nodeID),
    facts([["Health", health], ...room, ...marks]),
    element("ul", "quiet", ...pods.slice(0, LISTED_PODS), ...more),
  ];
}

export function showNodes(nodes, search) {
  // "healthy" is a word of its own, so that a search for part of a name does not find them all.
  const shown = nodes.filter(([name, health]) => name.includes(search) || health === search);
  map.className = SIZES.find(([most]) => shown.length <= most)[1];
  cells.show(shown);
  let note = "Each is filled as far as its fullest resource.";
  if (!shown.length) note = nodes.length ? "No node matches." : "The cluster has no nodes.";
  else if (search) note = `${shown.length.toLocaleString("en")} of ${count(nodes.length, "node")}`;
  setText(byId("nodes-note"), note);

  const counts = HEALTHS.map((health) => [health, nodes.filter((node) => node[1] === health).length]);
  whenChanged(byId("health-legend"), counts, () =>
    byId("health-legend").replaceChildren(
      ...counts.map(([health, n]) =>
        element("li", "", element("i", `swatch ${health}`), `${n.toLocaleString("en")} ${health}`),
      ),
    ),
  );
  if (!chosen) panel.replaceChildren(element("p", "quiet", "Choose a node with a click or the arrow keys."));
  else if (!asking) describe();
}
