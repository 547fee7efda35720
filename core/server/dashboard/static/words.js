// Numbers as people read them.

const BYTES = /^(memory|ephemeral-storage|hugepages-)/;
const UNITS = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
const AGES = [[86400, "d"], [3600, "h"], [60, "m"], [1, "s"]];

const short = (n) => n.toLocaleString("en", { maximumFractionDigits: n < 10 ? 2 : n < 100 ? 1 : 0 });

export function amount(resource, n) {
  if (resource === "cpu" || resource === "vcore") return n && n < 1000 ? `${n}m` : short(n / 1000);
  if (!BYTES.test(resource) || n < 1) return short(n);
  const power = Math.min(Math.floor(Math.log2(n) / 10), UNITS.length - 1);
  return short(n / 1024 ** power) + UNITS[power];
}

export const count = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;

export function age(seconds) {
  const [size, unit] = AGES.find(([size]) => seconds >= 2 * size) ?? AGES.at(-1);
  return Math.max(Math.floor(seconds / size), 0) + unit;
}

export const title = (resource) =>
  ({ cpu: "CPU", vcore: "CPU", memory: "Memory", pods: "Pods" })[resource] ?? resource;
