"use strict";
// The list of functions. Only the rows in view exist, so its length does not matter.

const STANDINGS = ["ok", "advice", "warning", "undecided", "violation"];
const BOUND_SIGNS = { "at-most": "", "at-least": "\u2265 ", unbounded: "\u21bb " };

const ownBytes = (each) => each.own ?? each.size;

/** The verdict, or for an `ok` the gravest of its lesser findings. */
function standing(each) {
  const severities = each.findings.map((finding) => finding.severity);
  return each.verdict === "ok"
    ? (["warning", "advice"].find((one) => severities.includes(one)) ?? "ok")
    : each.verdict;
}

class FunctionList {
  static ROW_HEIGHT = 24;

  constructor(pick) {
    this.pick = pick;
    this.list = byId("functions");
    this.current = null;
    this.mixed = new Set(DATA.functions.filter((each) => each.address).map((each) => each.origin)).size > 1;
    this.columns = [
      {
        title: "Function",
        key: (each) => each.name.toLowerCase(),
        first: 1,
        cell: (each) => this.nameCell(each),
      },
      {
        title: DATA.command === "depth" ? "Own" : "Frame",
        key: (each) => ownBytes(each) ?? -1,
        first: -1,
        cell: (each) =>
          element(
            "span",
            "",
            ownBytes(each) === null ? "?" : grouped(ownBytes(each)) + (each.dynamic ? "+" : ""),
          ),
      },
      DATA.command === "depth" && {
        title: "Depth",
        key: (each) => each.depth,
        first: -1,
        cell: (each) => element("span", "", BOUND_SIGNS[each.bound] + grouped(each.depth)),
      },
      DATA.command === "check" && {
        title: "Verdict",
        key: (each) => STANDINGS.indexOf(standing(each)),
        first: -1,
        cell: (each) => element("span", standing(each), standing(each)),
      },
    ].filter(Boolean);
    for (const column of this.columns) {
      column.button = element("button", "", column.title);
      column.button.title = `Sort by ${column.title.toLowerCase()}`;
      column.button.addEventListener("click", () => this.sortBy(column));
      byId("columns").append(column.button);
    }
    this.keywords = new Set(DATA.command === "check" ? [...STANDINGS, "error"] : []);
    this.arrange({});
    this.listen();
  }

  /** The search and the order, for the page's address. */
  get arrangement() {
    const isUsual = this.column === this.columns[2] && this.direction === this.column?.first;
    return { search: byId("search").value, sort: isUsual ? "" : (this.direction < 0 ? "-" : "") + this.column.title };
  }

  arrange({ search = "", sort = "" }) {
    const named = this.columns.find((column) => column.title === sort.replace(/^-/, ""));
    byId("search").value = search;
    this.sortBy(named ?? this.columns[2], named ? (sort.startsWith("-") ? -1 : 1) : this.columns[2]?.first);
  }

  listen() {
    const position = () => [this.shown.indexOf(this.current), this.shown.length];
    steerByKeys(this.list, position, (index) => this.pick(this.shown[index]));
    this.list.addEventListener("scroll", () => this.draw());
    new ResizeObserver(() => this.draw()).observe(this.list);
    byId("search").addEventListener("input", () => this.search());
    byId("search").addEventListener("keydown", (event) => {
      if (!["Enter", "ArrowDown"].includes(event.key) || !this.shown.length) return;
      event.preventDefault();
      const typed = byId("search").value.trim();
      this.pick(this.shown.find((each) => [each.name, ...(each.aliases ?? [])].includes(typed)) ?? this.shown[0]);
      this.list.focus();
    });
  }

  nameCell(each) {
    const cell = element("span", "mono", each.name);
    if (each.aliases) cell.append(element("span", "muted", ` = ${each.aliases.join(", ")}`));
    if (this.mixed) cell.append(element("span", "muted", ` ${text(each.origin).replace(/, .*\//, ", ")}`));
    cell.title = `${each.name} (${text(each.origin)})`;
    return cell;
  }

  /** With no column, they are in the order of the file. */
  sortBy(column, direction = column && (column === this.column ? -this.direction : column.first)) {
    this.direction = direction;
    this.column = column;
    const keyed = DATA.functions.map((each) => [column?.key(each), each]);
    this.sorted = keyed.sort(([a], [b]) => (direction ?? 0) * ((a > b) - (a < b))).map(([, each]) => each);
    for (const each of this.columns) {
      each.button.textContent =
        each.title + (each !== column ? "" : this.direction > 0 ? " \u2191" : " \u2193");
    }
    this.search();
  }

  /** A verdict or a severity must stand as a word of its own, so that `ok` does not find `run_hook`. */
  matches(each, word) {
    each.haystack ??= [
      ...[each.name, each.symbol, ...(each.aliases ?? []), each.address && `0x${each.address}`, each.verdict],
      ...(each.findings?.map((finding) => `${finding.severity} ${finding.rule}`) ?? []),
    ]
      .join(" ")
      .toLowerCase();
    if (this.keywords.has(word)) return each.haystack.split(/[^a-z0-9]+/).includes(word);
    return each.haystack.includes(word) || (this.mixed && text(each.origin).toLowerCase().includes(word));
  }

  /** Every word must be in a name, the file, the address, the verdict or a rule. */
  search() {
    const words = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
    this.shown = this.sorted.filter((each) => words.every((word) => this.matches(each, word)));
    const all = counted(DATA.functions.length, "function");
    byId("matches").textContent = words.length ? `${grouped(this.shown.length)} of ${all}` : all;
    byId("rows").style.height = `${this.shown.length * FunctionList.ROW_HEIGHT}px`;
    this.list.scrollTop = 0;
    this.draw();
  }

  select(each) {
    this.current = each;
    const top = this.shown.indexOf(each) * FunctionList.ROW_HEIGHT;
    const lowest = top + FunctionList.ROW_HEIGHT - this.list.clientHeight;
    if (top >= 0) this.list.scrollTop = Math.min(top, Math.max(this.list.scrollTop, lowest));
    this.draw();
  }

  draw() {
    const height = FunctionList.ROW_HEIGHT;
    const first = Math.max(0, Math.floor(this.list.scrollTop / height) - 10);
    const visible = this.shown.slice(first, first + Math.ceil(this.list.clientHeight / height) + 20);
    const rows = visible.map((each, index) => {
      const cells = this.columns.map((column) => column.cell(each));
      const row = option(`function-${first + index}`, "function", () => this.pick(each), ...cells);
      row.style.top = `${(first + index) * height}px`;
      row.setAttribute("aria-posinset", first + index + 1);
      row.setAttribute("aria-setsize", this.shown.length);
      return row;
    });
    fill(byId("rows"), rows);
    markPicked(this.list, rows[visible.indexOf(this.current)]);
  }
}
