// Every name and message reaches the page through these, as text. Nothing is parsed as HTML.

export const byId = (id) => document.getElementById(id);

export function element(tag, className = "", ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

export function setText(target, text) {
  if (target.textContent !== text) target.textContent = text;
}

const drawnFrom = new WeakMap();

// Calls `draw` only if `value` differs from the last one, so that focus and selections survive.
export function whenChanged(target, value, draw) {
  const json = JSON.stringify(value);
  if (drawnFrom.get(target) !== json) {
    drawnFrom.set(target, json);
    draw();
  }
}

// The children of one element, each kept for as long as an item has its key.
export class Rows {
  #rows = new Map();

  constructor(parent, { key, create, update }) {
    Object.assign(this, { parent, key, create, update });
  }

  get(key) {
    return this.#rows.get(key);
  }

  show(items) {
    const wanted = new Map(items.map((item) => [this.key(item), item]));
    for (const [key, row] of this.#rows) {
      if (!wanted.has(key)) {
        row.remove();
        this.#rows.delete(key);
      }
    }
    let next = this.parent.firstElementChild;
    for (const [key, item] of wanted) {
      if (!this.#rows.has(key)) this.#rows.set(key, this.create(item));
      const row = this.#rows.get(key);
      whenChanged(row, item, () => this.update(row, item));
      if (row === next) next = row.nextElementSibling;
      else this.parent.insertBefore(row, next);
    }
  }
}

export function facts(pairs) {
  const cells = pairs.flatMap(([label, value]) => [element("dt", "", label), element("dd", "", value)]);
  return element("dl", "", ...cells);
}
