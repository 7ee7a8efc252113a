"use strict";
// A function's frame: after the prologue, or just before one instruction.

const signed = (number) => (number < 0 ? `${number}` : `+${number}`);
const pointerOf = ([name, base, offset]) => ({ name, base, offset });

/** The lists that report/html_frames.py writes, as objects. */
function unpackFrame(each) {
  const { cells, moments, lines, headings } = each.frame;
  const start = BigInt(`0x${each.address}`);
  const instants = moments.map(([depth, sp, others, empty]) => ({
    depth,
    sp: sp && pointerOf(sp),
    pointers: (sp ? [sp, ...others] : others).map(pointerOf),
    empty,
  }));
  return {
    ...each.frame,
    rest: each.frame.rest.map(pointerOf),
    cells: cells.map(([base, offset, size, open, ...words]) => {
      const [kind, part, label, remark, sizeText] = words.map(text);
      return { base, offset, size, open, kind, part, label, remark, sizeText };
    }),
    lines: lines.map(([offset, att, intel, moment, line, ...touches], index) => {
      const [label, source] = (headings[index] ?? [0, 0]).map(text);
      const address = (start + BigInt(offset)).toString(16);
      return {
        address,
        att: text(att),
        intel: text(intel),
        moment: instants[moment],
        line,
        touches,
        label,
        source,
      };
    }),
  };
}

class FrameView {
  constructor(pick) {
    this.pick = pick;
    this.list = byId("frame");
    steerByKeys(this.list, () => [this.current, this.rows.length], pick);
  }

  show(frame) {
    this.frame = frame;
    this.registers = [...new Set(frame.rest.map((pointer) => pointer.name.replace("'", "")))];
    this.cfa = frame.cells.findLastIndex((cell) => cell.part === "caller");
    this.rows = frame.cells.map((cell, index) => this.row(cell, index));
    const reach = frame.cells.reduce((most, cell) => Math.max(most, Math.abs(cell.offset)), 0);
    this.list.style.setProperty("--offset-width", `${String(2 * reach).length + 4.5}ch`);
    fill(this.list, this.rows);
    for (const entry of byId("key").children) {
      entry.hidden = !frame.cells.some((cell) => cell.label && cell.kind === entry.dataset.kind);
    }
    fill(
      byId("words"),
      frame.words.flatMap(([term, words]) => [element("dt", "", text(term)), element("dd", "", text(words))]),
    );
    this.list.hidden = !this.rows.length;
    this.list.closest(".scroll").scrollTop = 0;
  }

  row(cell, index) {
    const opens = cell.part !== this.frame.cells[index - 1]?.part;
    const label = cell.label
      ? element("span", "", cell.label, " ", element("small", "", cell.remark))
      : element("small", "muted", "higher addresses \u2191");
    const box = element(
      "div",
      cell.label ? `box slot-${cell.kind}` : "box",
      label,
      element("span", "", cell.sizeText),
    );
    const words = cell.open ? 2 : Math.ceil(cell.size / this.frame.word);
    box.style.minHeight = `${24 + 6 * Math.min(words - 1, 7)}px`;
    const parts = [
      element("span", "part", opens ? cell.part : ""),
      element("span", "addresses"),
      box,
      element("span", "pointers"),
    ];
    const row = option(
      `slot-${index}`,
      "slot",
      () => this.pick(index === this.current ? -1 : index),
      ...parts,
    );
    const classes = { opens, open: cell.open, loose: cell.part === "red zone", cfa: index === this.cfa };
    for (const [name, on] of Object.entries(classes)) row.classList.toggle(name, Boolean(on));
    return row;
  }

  select(index) {
    this.current = index;
    markPicked(this.list, this.rows[index]);
    if (index >= 0) reveal(this.rows[index]);
  }

  /** As it is before `line` runs; with no line, after the prologue. */
  setMoment(line) {
    const { cells, rest } = this.frame;
    const pointers = line ? line.moment.pointers : rest;
    const lowest = line?.moment.sp ? cells.findIndex((cell) => this.holds(cell, line.moment.sp)) : -1;
    cells.forEach((cell, index) => {
      const row = this.rows[index];
      row.classList.toggle("absent", lowest >= 0 && index > lowest && cell.part !== "red zone");
      row.classList.toggle("empty", Boolean(line?.moment.empty.includes(index)));
      row.classList.toggle("touched", Boolean(line?.touches.includes(index)));
      fill(
        row.querySelector(".addresses"),
        this.registers.map((name) => element("span", "", this.address(cell, name, pointers))),
      );
      fill(row.querySelector(".pointers"), this.arrows(cell, index, pointers));
    });
    const focus = this.rows[line?.touches[0] ?? lowest];
    if (focus) reveal(focus);
  }

  holds(cell, pointer) {
    return (
      pointer.base === cell.base && pointer.offset >= cell.offset && pointer.offset < cell.offset + cell.size
    );
  }

  address(cell, register, pointers) {
    const pointer = pointers.findLast(
      (each) => each.base === cell.base && each.name.replace("'", "") === register,
    );
    const placed = !(cell.open && cell.label && cell.kind === "padding");
    return pointer && placed ? pointer.name + signed(cell.offset - pointer.offset) : "";
  }

  arrows(cell, index, pointers) {
    const heights = new Map(index === this.cfa ? [[0, ["CFA"]]] : []);
    for (const pointer of pointers.filter((each) => this.holds(cell, each))) {
      const height = pointer.offset === cell.offset ? 0 : 50;
      const inside = height ? ` (+${pointer.offset - cell.offset})` : "";
      heights.set(height, [...(heights.get(height) ?? []), pointer.name + inside]);
    }
    return [...heights].map(([height, names]) => {
      const arrow = element("span", "", `\u2190\u00a0${names.join(", ")}`);
      arrow.style.bottom = `${height}%`;
      return arrow;
    });
  }
}
