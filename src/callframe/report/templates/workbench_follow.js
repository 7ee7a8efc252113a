"use strict";
// Follows the user's file. A save replaces the editor's text only if nothing was typed over the last one.

const POLL_MS = 120;
const RETRY_MS = 2000;

class Follower {
  #version = "";
  #included = null;
  #saved = null;
  #error = "";

  /** `base` is the file's text as the editor last took it. `onIncluded` is called when an included file changes. */
  constructor(editor, base, take, onIncluded) {
    Object.assign(this, { editor, base, take, onIncluded });
    byId("take-file").addEventListener("click", () => this.#takeSaved());
  }

  async start() {
    for (;;) {
      const answered = await this.#poll();
      await new Promise((resume) => setTimeout(resume, answered ? POLL_MS : RETRY_MS));
    }
  }

  describe() {
    const edited = this.#saved !== null && this.editor.text !== this.#saved;
    if (this.#saved !== null && !edited) this.base = this.#saved;
    const overtaken = edited && this.base !== this.#saved;
    const difference = overtaken
      ? `${DATA.name} was saved, but you have typed here, so it was not loaded.`
      : `Your changes are on this page only; ${DATA.name} is never written.`;
    byId("disk").hidden = !edited && !this.#error;
    byId("disk").className = overtaken || this.#error ? "notice warning" : "notice muted";
    byId("disk-message").textContent = this.#error || difference;
    byId("take-file").hidden = !edited;
  }

  /** Whether the server answered. */
  async #poll() {
    let answer = null;
    try {
      answer = await (await fetch(`file?seen=${this.#version}`)).json();
    } catch {
      // It is said below.
    }
    if (answer?.included) {
      if (this.#included && this.#included !== answer.included) this.onIncluded();
      this.#included = answer.included;
    }
    const error = answer ? (answer.error ? `${DATA.name}: ${answer.error}` : "") : SERVER_GONE;
    if (error === this.#error && answer?.text === undefined) return Boolean(answer);
    this.#error = error;
    if (answer?.text !== undefined) {
      [this.#version, this.#saved] = [answer.version, answer.text];
      if (this.editor.text === this.base && this.#saved !== this.base) this.#takeSaved();
    }
    this.describe();
    return Boolean(answer);
  }

  #takeSaved() {
    const typed = this.editor.text !== this.base;
    this.base = this.#saved;
    this.take(this.#saved, typed);
  }
}
