"use strict";
// Undo and redo. The browser's own would forget everything whenever a script changes the text.

const MOST_UNDOS = 300;
const BURST_MS = 800;

class EditHistory {
  past = [];
  future = [];
  #kind = null;
  #time = 0;

  /** Notes the state before an edit. A burst of edits of one kind, such as typing, is undone as one. */
  record(state, kind) {
    const now = performance.now();
    if (!kind || kind !== this.#kind || now - this.#time > BURST_MS) this.past.push(state);
    if (this.past.length > MOST_UNDOS) this.past.shift();
    this.future = [];
    [this.#kind, this.#time] = [kind, now];
  }

  /** The state to go to from `state`, if there is one. */
  step(state, backwards) {
    const [from, to] = backwards ? [this.past, this.future] : [this.future, this.past];
    this.endBurst();
    if (from.length) to.push(state);
    return from.pop();
  }

  endBurst() {
    this.#kind = null;
  }
}
