"use strict";
// A function's instructions, each with the depth of the stack before it.

class ListingView {
  constructor(pick) {
    this.pick = pick;
    this.list = byId("listing");
    this.syntax = DATA.syntax ?? "att";
    steerByKeys(this.list, () => [this.current, this.rows.length], pick);
  }

  show(frame, findings) {
    const { lines } = (this.frame = frame);
    const steps = Map.groupBy(
      findings.flatMap((finding) => finding.steps),
      (step) => lineOf(lines, step.address, step.at),
    );
    this.rows = lines.map((line, index) => this.row(line, index, steps.get(index) ?? []));
    fill(
      this.list,
      lines.flatMap((line, index) => [
        ...(line.section ? [element("div", "source", `.section ${line.section}`)] : []),
        ...(line.label ? [element("div", "label", `${line.label}:`)] : []),
        ...(line.source ? [element("div", "source", line.source)] : []),
        this.rows[index],
      ]),
    );
    const widest = (least, textOf) =>
      `${lines.reduce((most, line) => Math.max(most, textOf(line).length), least)}ch`;
    const style = this.list.parentElement.style;
    style.setProperty(
      "--address-width",
      widest("address".length, (line) => line.address),
    );
    style.setProperty(
      "--depth-width",
      widest("depth".length, (line) => line.moment.depth),
    );
    style.setProperty("--line-display", lines.some((line) => line.line) ? "block" : "none");
    this.list.scrollTo(0, 0);
  }

  row(line, index, steps) {
    const slot = this.frame.cells[line.touches[0]];
    const moved = line.moment.depth !== this.frame.lines[index - 1]?.moment.depth;
    const labelled = new Map(steps.filter((step) => step.label).map((step) => [step.label, step.role]));
    return option(
      `instruction-${index}`,
      "instruction",
      () => this.pick(index),
      element("span", "", line.address),
      element("span", "", line.line || ""),
      element("span", moved ? "moved" : "", line.moment.depth),
      element("span", slot ? `code slot-${slot.kind}` : "code", line[this.syntax]),
      ...[...labelled].map(([label, role]) => element("span", `mark ${role}`, `\u2190 ${label}`)),
    );
  }

  setSyntax(syntax) {
    this.syntax = syntax;
    this.rows?.forEach(
      (row, index) => (row.querySelector(".code").textContent = this.frame.lines[index][syntax]),
    );
  }

  select(index) {
    this.current = index;
    markPicked(this.list, this.rows[index]);
    if (index >= 0) reveal(this.rows[index]);
  }

  /** Lights the instructions that touch a cell, or none for -1. Returns how many there are. */
  light(cell) {
    const lit = this.rows.filter((row, index) =>
      row.classList.toggle("lit", this.frame.lines[index].touches.includes(cell)),
    );
    this.list.classList.toggle("lighting", cell >= 0);
    if (lit.length) reveal(lit[0]);
    return lit.length;
  }
}
