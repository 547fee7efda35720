// Asks for the overview while the page is in sight, and hands it to the three panels.

import { ask } from "./api.js";
import { byId, element, setText, whenChanged } from "./dom.js";
import { showNodes } from "./nodes.js";
import { showQueues } from "./queues.js";
import { showWaiting } from "./waiting.js";
import { count } from "./words.js";

const REFRESH_MS = 2000;
const TYPING_MS = 150;

const box = byId("search");
const wanted = () => box.value.trim().toLowerCase();
let latest = null;
let timer = 0;
let asking = null;

function refreshIn(ms) {
  asking?.abort();
  clearTimeout(timer);
  if (!document.hidden) timer = setTimeout(refresh, ms);
}

async function refresh() {
  const { signal } = (asking = new AbortController());
  try {
    const overview = await ask(`dashboard/overview?search=${encodeURIComponent(wanted())}`, signal);
    // An answer that had already arrived survives the abort, and is about an earlier search.
    signal.throwIfAborted();
    show((latest = overview));
  } catch (error) {
    if (signal.aborted) return;
    const stale = latest ? ` This is how it was at ${new Date(latest.now * 1000).toLocaleTimeString()}.` : "";
    notify([`No answer from the scheduler: ${error.message}.${stale}`]);
  }
  refreshIn(REFRESH_MS);
}

function show(overview) {
  const { nodes, runningPods, waitingPods, isLeader, isCurrent, warnings } = overview;
  const totals = [count(nodes.length, "node"), `${count(runningPods, "pod")} placed`];
  setText(byId("totals"), [...totals, `${waitingPods.toLocaleString("en")} waiting`].join(" · "));
  notify([
    ...(isCurrent ? [] : ["The scheduler is not up to date with the cluster, and decides nothing until it is."]),
    ...(isLeader ? [] : ["This replica is a standby. It shows what the leader has written on each waiting pod."]),
    ...warnings.map((warning) => `Settings: ${warning}`),
  ]);
  showWaiting(overview);
  filter();
}

function filter() {
  if (!latest) return;
  showQueues(latest.queues, wanted());
  showNodes(latest.nodes, wanted());
}

function notify(notices) {
  const board = byId("notices");
  whenChanged(board, notices, () => board.replaceChildren(...notices.map((text) => element("p", "", text))));
}

function setTheme(theme) {
  document.documentElement.dataset.theme = theme;
  setText(byId("theme"), theme === "dark" ? "Light theme" : "Dark theme");
}

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
const followTheme = () => setTheme(localStorage.getItem("theme") ?? (prefersDark.matches ? "dark" : "light"));
prefersDark.addEventListener("change", followTheme);
byId("theme").addEventListener("click", () => {
  localStorage.setItem("theme", document.documentElement.dataset.theme === "dark" ? "light" : "dark");
  followTheme();
});

box.addEventListener("input", () => {
  history.replaceState(null, "", box.value ? `#${new URLSearchParams({ search: box.value })}` : location.pathname);
  filter();
  refreshIn(TYPING_MS);
});
document.addEventListener("keydown", (event) => {
  if (event.key === "/" && event.target !== box && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    box.select();
  }
});
document.addEventListener("visibilitychange", () => refreshIn(0));

box.value = new URLSearchParams(location.hash.slice(1)).get("search") ?? "";
refreshIn(0);
followTheme();
