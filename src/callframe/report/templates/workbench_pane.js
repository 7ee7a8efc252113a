"use strict";
// One ABI's frame and code, drawn by the report's views. The workbench steers it through `window.pane`.

class Pane {
  constructor() {
    this.frameView = new FrameView((index) => this.pickSlot(index));
    this.listing = new ListingView((index) => {
      this.pickInstruction(index);
      this.onLine(this.function.sourceLines[index]);
    });
    this.onLine = () => {};
    this.function = null;
    byId("rest").addEventListener("click", () => this.pickInstruction(-1));
  }

  /** The frame of a function of `build` before one instruction, or for -1 after the prologue. */
  show(build, each, index) {
    this.obstruct("");
    if (each !== this.function) {
      this.function = each;
      DATA.texts = build.texts;
      this.frame = unpackFrame(each);
      byId("name").textContent = each.name;
      byId("verdict").textContent = each.verdict;
      byId("verdict").className = each.verdict ? `badge ${each.verdict}` : "";
      byId("about").textContent = `${build.title} \u00b7 ${each.about}`;
      byId("heading").hidden = byId("panes").hidden = false;
      byId("code-panel").hidden = !build.compiled;
      this.listing.syntax = build.syntax;
      this.listing.show(this.frame, []);
      this.frameView.show(this.frame);
      this.pickSlot(-1);
    }
    this.pickInstruction(index);
  }

  /** Says why there is no frame for today's text. An earlier frame stays, faded, with no verdict. */
  obstruct(reason) {
    const stale = Boolean(reason && this.function);
    byId("obstacle").hidden = !reason;
    byId("obstacle").textContent = reason + (stale ? " This frame is from before." : "");
    byId("verdict").hidden = byId("panes").inert = stale;
    document.body.classList.toggle("stale", stale);
  }

  clear(reason) {
    this.function = null;
    byId("heading").hidden = byId("panes").hidden = true;
    this.obstruct(reason);
  }

  pickSlot(index) {
    this.frameView.select(index);
    this.listing.light(index);
  }

  pickInstruction(index) {
    const line = this.frame.lines[index];
    const number = this.function.sourceLines[index];
    this.listing.select(index);
    this.frameView.setMoment(line);
    byId("rest").disabled = !line;
    const code = line && element("code", "", line[this.listing.syntax]);
    const whole = this.frame.cells.length ? "After the prologue" : "The frame could not be recovered.";
    byId("moment").replaceChildren(...(line ? ["Before ", code, number ? ` on line ${number}` : ""] : [whole]));
  }
}

window.pane = new Pane();
