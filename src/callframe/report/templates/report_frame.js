"use strict";
// A function's frame: after the prologue, or just before one instruction.

const signed = (number) => (number < 0 ? `${number}` : `+${number}`);
const pointerOf = ([name, base, offset]) => ({ name, base, offset });

const bitOf = (mask, index) => Boolean((mask >> BigInt(index)) & 1n);

/** The lists that report/html/frames.py writes, as objects. */
function unpackFrame(each) {
  const { cells, moments, lines, headings } = each.frame;
  const start = BigInt(`0x${each.address}`);
  const instants = moments.map(([depth, sp, others, empty, unsure]) => ({
    depth,
    sp: sp && pointerOf(sp),
    pointers: (sp ? [sp, ...others] : others).map(pointerOf),
    empty: BigInt(`0x${empty}`),
    unsure: BigInt(`0x${unsure}`),
  }));
  return {
    ...each.frame,
    bases: each.frame.bases.map(([name, parent, offset]) => ({ name, parent, offset })),
    rest: each.frame.rest.map(pointerOf),
    cells: cells.map(([base, offset, size, open, ...words]) => {
      const [kind, part, label, remark, sizeText] = words.map(text);
      return { base, offset, size, open, kind, part, label, remark, sizeText };
    }),
    lines: lines.map(([offset, att, intel, moment, line, ...touches], index) => {
      const [label, source, section] = (headings[index] ?? [0, 0, 0]).map(text);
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
        section,
      };
    }),
  };
}

/**
 * Where each base that exists lies while sp is at `sp`: by name, the `floor` below which its cells are free.
 *
 * Code may allocate first and realign afterwards. Until then there is no gap, and the cells that will move
 * down with sp adjoin those above: their base is `early`, and lies `shift` bytes from that of sp.
 */
function basesAt({ bases, cells }, sp) {
  const found = new Map([[sp.base, { floor: sp.offset, shift: 0 }]]);
  const named = (name) => bases.find((base) => base.name === name);
  for (let base = named(sp.base); base; base = named(base.parent)) found.set(base.parent, { floor: base.offset });
  const isIn = (name, offset) => cells.some((cell) => cell.base === name && !cell.open && holds(cell, offset));
  const early =
    !isIn(sp.base, sp.offset) && bases.find((base) => base.parent === sp.base && isIn(base.name, sp.offset - base.offset));
  if (early) found.set(early.name, { floor: sp.offset - early.offset, shift: early.offset, early: true });
  return found;
}

const holds = (cell, offset) => offset >= cell.offset && offset < cell.offset + cell.size;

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
    const name = Math.max(0, ...frame.rest.map((pointer) => pointer.name.length));
    this.list.style.setProperty("--offset-width", `${name + 1 + String(2 * reach).length}ch`);
    fill(this.list, this.rows);
    for (const entry of byId("key").children) {
      if (entry.dataset.kind) entry.hidden = !frame.cells.some((cell) => cell.label && cell.kind === entry.dataset.kind);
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
      ? element("span", "", element("span", "name", cell.label), " ", element("small", "", cell.remark))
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
    const { sp, empty = 0n, unsure = 0n, pointers: all = rest } = line?.moment ?? {};
    const bases = sp && cells.length ? basesAt(this.frame, sp) : null;
    const pointers = all.filter((pointer) => !bases?.get(pointer.base)?.early);
    // Seen from cells that have yet to move, sp counts from their base.
    const early = [...(bases ?? [])].filter(([, base]) => base.early);
    const moved = early.map(([base, { floor }]) => ({ name: sp.name, base, offset: floor }));
    const placed = pointers.map((pointer) => this.place(pointer === pointers[0] ? (moved[0] ?? pointer) : pointer));
    cells.forEach((cell, index) => {
      const row = this.rows[index];
      const absent = Boolean(bases) && this.isAbsent(cell, bases.get(cell.base));
      const allocated = cell.open && cell.kind === "local";
      row.classList.toggle("absent", absent);
      row.classList.toggle("empty", bitOf(empty, index));
      row.classList.toggle("unsure", bitOf(unsure, index) || (allocated && Boolean(line)));
      row.classList.toggle("touched", Boolean(line?.touches.includes(index)));
      const from = absent && cell.open ? [] : [...pointers, ...moved];
      fill(
        row.querySelector(".addresses"),
        this.registers.map((name) => element("span", "", this.address(cell, name, from))),
      );
      fill(row.querySelector(".pointers"), this.arrows(index, placed));
    });
    const focus = this.rows[line?.touches[0] ?? (sp ? placed[0].index : -1)];
    if (focus) reveal(focus);
  }

  isAbsent(cell, base) {
    if (!base || cell.part === "caller") return !base || cell.offset + cell.size <= base.floor;
    if (cell.open) return Boolean(base.early);
    return cell.offset + cell.size <= base.floor - (cell.part === "red zone" ? this.frame.redZone : 0);
  }

  /** The cell that a pointer points into, or else the nearest, and how far from its start. */
  place(pointer) {
    let best = { index: -1, miss: Infinity };
    this.frame.cells.forEach((cell, index) => {
      if (cell.base !== pointer.base) return;
      const inside = pointer.offset - cell.offset;
      const miss = holds(cell, pointer.offset) ? 0 : Math.abs(inside);
      if (miss < best.miss) best = { index, miss, inside, name: pointer.name };
    });
    return best;
  }

  address(cell, register, pointers) {
    const pointer = pointers.findLast(
      (each) => each.base === cell.base && each.name.replace("'", "") === register,
    );
    const placed = !(cell.open && cell.label && cell.kind === "padding");
    return pointer && placed ? pointer.name + signed(cell.offset - pointer.offset) : "";
  }

  arrows(index, placed) {
    const heights = new Map(index === this.cfa ? [[0, ["CFA"]]] : []);
    for (const { name, inside } of placed.filter((each) => each.index === index)) {
      const height = inside > 0 ? 50 : 0;
      heights.set(height, [...(heights.get(height) ?? []), inside ? `${name} (${signed(inside)})` : name]);
    }
    return [...heights].map(([height, names]) => {
      const arrow = element("span", "", `\u2190\u00a0${names.join(", ")}`);
      arrow.style.bottom = `${height}%`;
      return arrow;
    });
  }
}
