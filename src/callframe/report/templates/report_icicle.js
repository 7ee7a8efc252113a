"use strict";
// The icicle chart of `depth`. The call graph has cycles and diamonds, so only what can be seen is unfolded.

const BOUND_WORDS = {
  "at-most": "at most",
  "at-least": "at least",
  unbounded: "unbounded, and before any recursion",
};
const depthWords = (bound, bytes) => `${BOUND_WORDS[bound]} ${counted(bytes, "byte")}`;

class Icicle {
  static LEVEL_HEIGHT = 24;
  static MOST_LEVELS = 32;
  static MOST_BLOCKS = 2000;
  static NARROWEST = 0.003;

  constructor(pick) {
    this.pick = pick;
    this.chart = byId("icicle");
    byId("depth").hidden = false;
    const label = (entry) => `${entry.name} (${BOUND_SIGNS[entry.bound]}${grouped(entry.bytes)})`;
    fill(
      byId("entry"),
      DATA.depth.map((entry) => element("option", "", label(entry))),
    );
    byId("entry").addEventListener("change", (event) =>
      this.showEntry(DATA.depth[event.target.selectedIndex]),
    );
    byId("zoom-in").addEventListener("click", () => this.zoomIn());
    byId("zoom-out").addEventListener("click", () => this.zoomOut());
    this.chart.addEventListener("dblclick", () => this.zoomIn());
    this.chart.addEventListener("keydown", (event) => this.steer(event));
  }

  showEntry(entry) {
    byId("entry").selectedIndex = DATA.depth.indexOf(entry);
    byId("entry-bytes").textContent = entry.headline;
    byId("entry-verdict").textContent = entry.verdict;
    byId("entry-verdict").className = entry.fits ? "ok" : "error";
    fill(
      byId("doubts"),
      entry.doubts.map((doubt) => element("li", "", doubt)),
    );
    this.drawShares(entry);
    const roots = entry.paths.map((path) => ({ index: path[0], offset: 0, worst: path, level: 0 }));
    this.views = [roots];
    if (roots.length) this.draw(roots[0]);
  }

  drawShares(entry) {
    // A budget far above the need would leave nothing to see.
    const budget = entry.budget <= 4 * entry.bytes ? entry.budget : null;
    const scale = Math.max(entry.bytes, budget, 1);
    const shares = entry.shares.map(([name, bytes, index]) => {
      const share = element("div", "share", `${name} ${grouped(bytes)}`);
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

  callees(node) {
    const child = ([index, offset, kind]) => {
      let repeats = false;
      for (let above = node; above && !repeats; above = above.parent) repeats = above.index === index;
      const worst = node.worst?.[node.level + 1] === index ? node.worst : null;
      return { index, offset, kind, repeats, worst, parent: node, level: node.level + 1 };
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
    this.select(picked);
  }

  block(node, number) {
    const each = DATA.functions[node.index];
    const label = node.repeats
      ? `\u21bb ${each.name}`
      : `${each.name} ${BOUND_SIGNS[each.bound]}${grouped(each.depth)}`;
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
