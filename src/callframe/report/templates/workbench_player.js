"use strict";
// The page of `run`, within this one.

class Player {
  /** The text and the choices of the run on show. */
  #draft = null;
  #outdated = false;

  constructor(onClose) {
    byId("close-player").addEventListener("click", () => {
      this.close();
      onClose();
    });
  }

  get document() {
    return this.#draft && byId("player").contentDocument;
  }

  /** Returns the problems that kept it from running, if there are any. */
  async run(draft) {
    this.#outdated = false;
    byId("run").textContent = "Running\u2026";
    const answer = await ask("run", draft);
    if (!answer) return [];
    this.close();
    if (answer.problems) return answer.problems;
    this.#draft = JSON.stringify(draft);
    this.#load(answer.player);
    return [];
  }

  close() {
    abandon("run");
    byId("run").textContent = "Run";
    if (this.#draft) this.#load(null);
    this.#draft = null;
  }

  /** A file that the run was built from has changed. */
  outdate() {
    this.#outdated = true;
  }

  /** Says so if the run on show is not that of `draft`. */
  compare(draft) {
    const stale = this.#draft && (this.#outdated || this.#draft !== JSON.stringify(draft));
    byId("run-status").className = "warning";
    byId("run-status").textContent = stale ? "This run is from before your last change." : "";
  }

  /** In a new element, as changing the address of one would add to the browser's history. */
  #load(address) {
    const frame = byId("player").cloneNode();
    if (address) frame.src = address;
    else frame.removeAttribute("src");
    frame.addEventListener("load", () => {
      if (!address) return;
      shareTheme(frame);
      frame.contentDocument?.querySelectorAll("#theme, .brand").forEach((own) => (own.hidden = true));
      frame.focus();
    });
    byId("playing").hidden = !address;
    byId("bench").classList.toggle("playing", Boolean(address));
    byId("player").replaceWith(frame);
    if (address) byId("playing").scrollIntoView({ block: "nearest" });
  }
}
