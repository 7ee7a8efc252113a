"use strict";
// What the lists of the report share: moving by key, and marking what is picked.

const text = (number) => DATA.texts[number];
const grouped = (number) => number.toLocaleString("en");
const counted = (number, noun) => `${grouped(number)} ${noun}${number === 1 ? "" : "s"}`;

/** The index of a step's instruction, or -1. Addresses repeat where a function lies in several sections. */
const lineOf = (lines, address, at) => at ?? lines.findIndex((line) => line.address === address);

/** Calls `pick` with the position that a key leads to. `position()` gives [current or -1, count]. */
function steerByKeys(list, position, pick) {
  list.addEventListener("keydown", (event) => {
    const [current, count] = position();
    const step = { ArrowUp: -1, ArrowDown: 1, PageUp: -15, PageDown: 15, Home: -count, End: count }[
      event.key
    ];
    if (!step || !count || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    pick(Math.max(0, Math.min(count - 1, current + step)));
  });
}

function option(id, className, pick, ...children) {
  const node = element("div", className, ...children);
  node.id = id;
  node.setAttribute("role", "option");
  node.setAttribute("aria-selected", "false");
  node.addEventListener("click", pick);
  return node;
}

/** Makes `node`, or nothing, the picked one in `list`. */
function markPicked(list, node) {
  list.querySelector('[aria-selected="true"]')?.setAttribute("aria-selected", "false");
  node?.setAttribute("aria-selected", "true");
  if (node) list.setAttribute("aria-activedescendant", node.id);
  else list.removeAttribute("aria-activedescendant");
}

/** Scrolls the pane that holds `node`, and not the page, until it is in view. */
function reveal(node, pane = node.closest(".scroll")) {
  const inner = node.getBoundingClientRect();
  const top = pane.getBoundingClientRect().top;
  const margin = Math.min(40, pane.clientHeight / 4);
  pane.scrollTop +=
    Math.min(inner.top - top - margin, 0) || Math.max(inner.bottom - top - pane.clientHeight + margin, 0);
}

/** A loop, because spreading a long list into a call overflows the stack. */
function fill(parent, nodes) {
  const fragment = document.createDocumentFragment();
  for (const node of nodes) fragment.append(node);
  parent.replaceChildren(fragment);
}
