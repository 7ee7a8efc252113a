"use strict";
// The icicle chart of `depth`. The call graph has cycles and diamonds, so only what can be seen is unfolded.

const BOUND_WORDS = {
  "at-most": "at most",
  "at-least": "at least",
  unbounded: "unbounded, and before any recursion",
};
const BOUND_NAMES = { "at-most": "at most", "at-least": "at least", unbounded: "unbounded:" };
const BOUND_COLOURS = { "at-most": "", "at-least": "warning", unbounded: "error" };
const depthWords = (bound, bytes) => `${BOUND_WORDS[bound]} ${counted(bytes, "byte")}`;

class Icicle {
  static LEVEL_HEIGHT = 24;
  static MOST_LEVELS = 32;
  static MOST_BLOCKS = 2000;
  static MOST_ENTRIES = 100;
  static NARROWEST = 0.003;

  constructor(pick) {
    this.pick = pick;
    this.chart = byId("icicle");
    byId("depth").hidden = false;
    const label = (entry) => `${entry.name} (${BOUND_NAMES[entry.bound]} ${grouped(entry.bytes)})`;
    fill(
      byId("entry"),
      DATA.depth.map((entry) => element("option", "", label(entry))),
    );
    if (byId("stacks")) this.wireStacks();
    else this.drawEntries();
    byId("entry").addEventListener("change", (event) =>
      this.showEntry(DATA.depth[event.target.selectedIndex]),
    );
    byId("zoom-in").addEventListener("click", () => this.zoomIn());
    byId("zoom-out").addEventListener("click", () => this.zoomOut());
    this.chart.addEventListener("dblclick", () => this.zoomIn());
    this.chart.addEventListener("keydown", (event) => this.steer(event));
  }

  /** The table of stacks takes the place of the entries' buttons. */
  wireStacks() {
    this.buttons = new Map();
    for (const row of byId("stacks").tBodies[0].rows) {
      const entry = DATA.depth[row.dataset.entry];
      row.addEventListener("click", () => this.showEntry(entry));
      this.buttons.set(entry, row.querySelector("button"));
    }
    byId("entries").hidden = true;
  }

  /** The gravest first, so that none of those hides in the menu. */
  drawEntries() {
    const gravity = (entry) =>
      3 * Boolean(entry.verdict && !entry.fits) + Object.keys(BOUND_NAMES).indexOf(entry.bound);
    const gravest = DATA.depth.toSorted((a, b) => gravity(b) - gravity(a)).slice(0, Icicle.MOST_ENTRIES);
    this.buttons = new Map();
    for (const entry of gravest) {
      const size = `${BOUND_NAMES[entry.bound]} ${grouped(entry.bytes)}${entry.bound === "unbounded" ? " before any recursion" : ""}`;
      const button = element("button", "", element("span", "mono", entry.name), " ", element("span", BOUND_COLOURS[entry.bound], size));
      if (entry.verdict) button.append(", ", element("span", entry.fits ? "ok" : "error", entry.verdict));
      button.addEventListener("click", () => this.showEntry(entry));
      this.buttons.set(entry, button);
    }
    const more = DATA.depth.length - gravest.length;
    fill(byId("entries"), [...this.buttons.values(), more ? `and ${grouped(more)} more in the menu` : ""]);
    byId("entries").hidden = DATA.depth.length < 2;
  }

  /** The zooms and the picked block, each as the number of the callee to take at every level. */
  get position() {
    const route = (node) =>
      node.parent ? `${route(node.parent)}.${node.parent.children.indexOf(node)}` : `${this.views[0].indexOf(node)}`;
    const block = this.current && route(this.current);
    return { zoom: this.views.slice(1).map(([node]) => route(node)).join("_"), block: block === "0" ? "" : block };
  }

  nodeAt(route) {
    const [first, ...rest] = route.split(".").map(Number);
    return rest.reduce((node, number) => node && this.callees(node)[number], this.views[0][first]);
  }

  showEntry(entry, { zoom = "", block = "0" } = {}) {
    this.entry = entry;
    for (const [each, button] of this.buttons) button.setAttribute("aria-pressed", each === entry);
    byId("entry-bytes").className = BOUND_COLOURS[entry.bound];
    byId("entry").selectedIndex = DATA.depth.indexOf(entry);
    byId("entry-bytes").textContent = entry.headline;
    byId("entry-verdict").textContent = entry.verdict;
    byId("entry-verdict").className = entry.fits ? "ok" : "error";
    fill(
      byId("doubts"),
      entry.doubts.map((doubt) => element("li", "", doubt)),
    );
    this.drawShares(entry);
    this.drawPath(entry);
    const root = (path, number) => ({ index: path[0], offset: 0, worst: path, rounds: entry.rounds[number], level: 0 });
    this.views = [entry.paths.map(root)];
    const zooms = zoom.split("_").filter(Boolean).map((route) => this.nodeAt(route));
    this.views.push(...zooms.filter(Boolean).map((node) => [node]));
    this.current = null;
    if (entry.paths.length) this.draw(this.nodeAt(block));
  }

  drawShares(entry) {
    // A budget far above the need would leave nothing to see.
    const budget = entry.budget <= 4 * entry.bytes ? entry.budget : null;
    const scale = Math.max(entry.bytes, budget, 1);
    const shares = entry.shares.map(([name, bytes, index, , interrupt]) => {
      const share = element("div", interrupt ? "share interrupt" : "share", `${name} ${grouped(bytes)}`);
      share.hidden = !bytes;
      share.title = `${name}: ${counted(bytes, "byte")}`;
      share.style.width = `${(100 * bytes) / scale}%`;
      if (index !== null) share.addEventListener("click", () => this.pick(DATA.functions[index]));
      return share;
    });
    if (budget) {
      const line = Object.assign(element("div", "", "budget"), { id: "budget" });
      line.style.right = `${100 - (100 * budget) / scale}%`;
      shares.push(line);
    }
    fill(byId("shares"), shares);
  }

  drawPath(entry) {
    let total = 0;
    const rows = entry.shares.map(([name, bytes, index, remark, interrupt]) => {
      const label = element(index === null ? "span" : "button", "mono", name);
      if (index !== null) label.addEventListener("click", () => this.pick(DATA.functions[index]));
      const cells = [grouped(bytes), grouped((total += bytes)), label, remark];
      return element("tr", interrupt ? "interrupt" : "", ...cells.map((cell) => element("td", "", cell)));
    });
    fill(byId("path").tBodies[0], rows);
  }

  /** A call back to a function above is unfolded only on the worst path, which a limit has made finite. */
  callees(node) {
    const child = ([index, offset, kind]) => {
      let repeats = false;
      for (let above = node; above && !repeats; above = above.parent) repeats = above.index === index;
      const worst = node.worst?.[node.level + 1] === index ? node.worst : null;
      return { index, offset, kind, repeats: repeats && !worst, worst, rounds: node.rounds, parent: node, level: node.level + 1 };
    };
    return node.repeats ? [] : (node.children ??= DATA.functions[node.index].calls.map(child));
  }

  /** Shares out a width by how deep the stack gets through each. Returns those wide enough to see. */
  spread(nodes, left, width) {
    const weight = (node) => node.offset + DATA.functions[node.index].depth + 1;
    const total = nodes.reduce((sum, node) => sum + weight(node), 0);
    for (const node of nodes) {
      Object.assign(node, { left, width: (width * weight(node)) / total });
      left += node.width;
    }
    return nodes.filter((node) => node.worst || node.width >= Icicle.NARROWEST);
  }

  draw(picked) {
    this.levels = [];
    const blocks = [];
    let level = this.spread(this.views.at(-1), 0, 1);
    while (level.length && this.levels.length < Icicle.MOST_LEVELS && blocks.length < Icicle.MOST_BLOCKS) {
      for (const node of level) blocks.push(this.block(node, blocks.length));
      this.levels.push(level);
      level = level.flatMap((node) => this.spread(this.callees(node), node.left, node.width));
    }
    this.chart.style.height = `${this.levels.length * Icicle.LEVEL_HEIGHT}px`;
    fill(this.chart, blocks);
    byId("zoom-out").disabled = this.views.length === 1;
    this.select(this.levels.some((each) => each.includes(picked)) ? picked : this.levels[0][0]);
  }

  block(node, number) {
    const each = DATA.functions[node.index];
    // Within a recursion, what is left to need depends on how much of the limit is used up.
    const [count, bytes] = (node.worst && node.rounds?.[node.level]) ?? [1, each.depth];
    const times = count > 1 ? ` \u00d7${grouped(count)}` : "";
    const label = node.repeats
      ? `\u21bb ${each.name}`
      : `${each.name}${times} ${BOUND_SIGNS[each.bound]}${grouped(bytes)}`;
    const classes = `block${node.worst ? " worst" : ""}${each.bound === "at-most" ? "" : " doubtful"}`;
    const block = option(
      `block-${number}`,
      classes,
      () => this.select(node),
      node.width > 0.015 ? label : "",
    );
    block.setAttribute("role", "treeitem");
    block.setAttribute("aria-level", node.level + 1);
    block.setAttribute("aria-label", label);
    block.title = label;
    Object.assign(block.style, {
      top: `${this.levels.length * Icicle.LEVEL_HEIGHT}px`,
      left: `${100 * node.left}%`,
      width: `${100 * node.width}%`,
    });
    Object.assign(node, { block, row: this.levels.length });
    return block;
  }

  select(node) {
    this.current = node;
    markPicked(this.chart, node.block);
    reveal(node.block, byId("icicle-view"));
    const each = DATA.functions[node.index];
    const caller = node.parent && DATA.functions[node.parent.index].name;
    const how = {
      call: "a call",
      tail: "a tail call",
      indirect: "an indirect call",
      "indirect-tail": "an indirect tail call",
    };
    const reached = caller
      ? ` Reached by ${how[node.kind]} from ${caller}, which then holds ${counted(node.offset, "byte")}.`
      : "";
    byId("block").textContent =
      `${each.name}: ${counted(each.own, "byte")} of its own; with all it calls, ${depthWords(each.bound, each.depth)}.${reached}`;
    this.pick(each);
  }

  zoomIn() {
    const roots = this.views.at(-1);
    if (roots.length > 1 || roots[0] !== this.current) this.views.push([this.current]);
    this.draw(this.current);
  }

  zoomOut() {
    if (this.views.length > 1) this.draw(this.views.pop()[0]);
  }

  steer(event) {
    const node = this.current;
    const level = this.levels[node.row];
    const move = (to) => to && this.select(to);
    const action = {
      ArrowUp: () => move(node.row > 0 && node.parent),
      ArrowDown: () => move(this.levels[node.row + 1]?.find((each) => each.parent === node)),
      ArrowLeft: () => move(level[level.indexOf(node) - 1]),
      ArrowRight: () => move(level[level.indexOf(node) + 1]),
      Enter: () => this.zoomIn(),
      Escape: () => this.zoomOut(),
    }[event.key];
    if (!action || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    action();
  }
}
