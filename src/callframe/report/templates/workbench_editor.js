"use strict";
// A text area over a coloured copy of the lines in view, with their numbers, stack depths and marks.

const TYPING = ["insertText", "insertCompositionText", "deleteContentBackward", "deleteContentForward"];

/** How many items two sequences share at their start, and then at their end. */
function sharedEnds(one, other) {
  const most = Math.min(one.length, other.length);
  let [head, tail] = [0, 0];
  while (head < most && one[head] === other[head]) head++;
  while (tail < most - head && one.at(-1 - tail) === other.at(-1 - tail)) tail++;
  return [head, tail];
}

/** The colours of a line, stretched over its new text until the server sends the right ones. */
function stretched(old, text) {
  const styles = old.pieces.flatMap(([style, piece]) => Array(piece.length).fill(style));
  const [head, tail] = sharedEnds(old.text, text);
  const pieces = [];
  for (let at = 0; at < text.length; at++) {
    const from = at < text.length - tail ? Math.min(at, head - 1) : at - text.length + styles.length;
    const style = styles[from] ?? "";
    if (pieces.at(-1)?.[0] === style) pieces.at(-1)[1] += text[at];
    else pieces.push([style, text[at]]);
  }
  return pieces;
}

class Editor {
  area = byId("text");
  history = new EditHistory();
  /** Each has its text and coloured pieces, and may have a depth and a mark, which move with it. */
  lines = [];
  line = 1;

  constructor(text, onEdit, onMove) {
    const { area } = this;
    Object.assign(this, { onEdit, onMove });
    area.value = text;
    area.setSelectionRange(0, 0);
    this.#split();
    area.addEventListener("beforeinput", (event) => {
      if (event.inputType.startsWith("history")) {
        event.preventDefault();
        this.travel(event.inputType === "historyUndo");
      } else this.history.record(this.#state(), TYPING.includes(event.inputType) && event.inputType);
    });
    area.addEventListener("input", () => this.#edited());
    area.addEventListener("keydown", (event) => {
      const key = event.key.toLowerCase();
      if (/^(arrow|page|home|end)/.test(key)) this.history.endBurst();
      if (!(event.ctrlKey || event.metaKey) || event.altKey || !["z", "y"].includes(key)) return;
      event.preventDefault();
      this.travel(key === "z" && !event.shiftKey);
    });
    area.addEventListener("pointerdown", () => this.history.endBurst());
    area.addEventListener("scroll", () => this.draw());
    document.addEventListener("selectionchange", () => this.#moved());
    // The text area takes the pointer, so it shows the whole of a remark that is cut short.
    area.addEventListener("pointermove", (event) => (area.title = this.#lineAt(event)?.mark?.text ?? ""));
    byId("backdrop").addEventListener("click", (event) => {
      this.goTo(this.lines.indexOf(this.#lineAt(event)) + 1 || this.lines.length);
      area.focus();
    });
    new ResizeObserver(() => this.draw()).observe(area);
  }

  get text() {
    return this.area.value;
  }

  get #rowHeight() {
    return parseFloat(getComputedStyle(this.area).lineHeight);
  }

  /** Puts `text` between two offsets, as one step to undo, and selects from `from` to `to`. */
  replace(start, end, text, from = start + text.length, to = from) {
    this.history.record(this.#state());
    this.#restore({ text: this.text.slice(0, start) + text + this.text.slice(end), from, to });
  }

  travel(backwards) {
    const state = this.history.step(this.#state(), backwards);
    if (state) this.#restore(state);
  }

  goTo(number) {
    const before = this.lines.slice(0, number - 1).reduce((sum, line) => sum + line.text.length + 1, 0);
    const offset = before + (this.lines[number - 1]?.text.match(/^\s*/)[0].length ?? 0);
    this.area.setSelectionRange(offset, offset);
    this.#moved();
    this.#reveal();
  }

  colour(lines) {
    lines.forEach((pieces, index) => (this.lines[index].pieces = pieces));
    this.draw();
  }

  /** Both are maps by line number. A mark has a severity, which is empty for a mere remark, and a text. */
  annotate(marks, depths) {
    this.lines.forEach((line, index) => {
      line.mark = marks.get(index + 1);
      line.depth = depths.get(index + 1);
    });
    this.draw();
  }

  draw() {
    const { scrollTop, scrollLeft, offsetHeight } = this.area;
    const [height, backdrop] = [this.#rowHeight, byId("backdrop")];
    const first = Math.max(Math.floor(scrollTop / height), 0);
    const shown = this.lines.slice(first, first + Math.ceil(offsetHeight / height) + 1);
    byId("editor").style.setProperty("--digits", Math.max(String(this.lines.length).length, 2));
    backdrop.style.setProperty("--scrolled", `${scrollLeft}px`);
    backdrop.style.marginTop = `${first * height - scrollTop}px`;
    backdrop.replaceChildren(...shown.map((line, index) => this.#row(line, first + index + 1)));
  }

  #row({ pieces, mark, depth }, number) {
    const code = element("span", "code");
    for (const [style, text] of pieces) code.append(style ? element("span", `token-${style}`, text) : text);
    const bytes = element("span", "depth", element("small", "", depth ?? ""));
    if (depth) bytes.title = "Bytes of stack in use before this line";
    const row = element(
      "div",
      mark?.severity ? `row marked ${mark.severity}` : "row",
      element("span", "gutter", element("span", "line-number", number), bytes),
      element("span", "window", element("span", "line", code, element("span", "remark", mark?.text ?? ""))),
    );
    row.classList.toggle("current", number === this.line);
    row.dataset.line = number;
    return row;
  }

  #lineAt({ clientY }) {
    const y = clientY - this.area.getBoundingClientRect().top + this.area.scrollTop;
    return this.lines[Math.floor(y / this.#rowHeight)];
  }

  #state() {
    return { text: this.text, from: this.area.selectionStart, to: this.area.selectionEnd };
  }

  #restore({ text, from, to }) {
    const { scrollTop } = this.area;
    this.area.value = text;
    this.area.setSelectionRange(from, to);
    this.area.scrollTop = scrollTop;
    this.#edited();
    this.#reveal();
  }

  #split() {
    const [old, texts] = [this.lines, this.text.split("\n")];
    const [head, tail] = sharedEnds(
      old.map((line) => line.text),
      texts,
    );
    const changed = texts.slice(head, texts.length - tail);
    const before = changed.length === 1 && old.length === texts.length && old[head];
    const fresh = changed.map((text) => ({ text, pieces: before ? stretched(before, text) : [["", text]] }));
    this.lines = old.slice(0, head).concat(fresh, old.slice(old.length - tail));
  }

  #edited() {
    this.#split();
    this.line = this.#caret().line;
    this.draw();
    this.onEdit();
  }

  #caret() {
    const { selectionStart, selectionEnd, selectionDirection } = this.area;
    const above = this.text.slice(0, selectionDirection === "backward" ? selectionStart : selectionEnd).split("\n");
    return { line: above.length, column: above.at(-1).replaceAll("\t", " ".repeat(8)).length };
  }

  #moved() {
    const { line } = this.#caret();
    if (line === this.line) return;
    this.line = line;
    this.draw();
    this.onMove();
  }

  /** The browser scrolls to the caret only when the user moves it. */
  #reveal() {
    const { area } = this;
    const [height, { line, column }] = [this.#rowHeight, this.#caret()];
    const clamp = (value, least, most) => Math.min(Math.max(value, least), most);
    const x = column * 0.6 * parseFloat(getComputedStyle(area).fontSize);
    area.scrollTop = clamp(area.scrollTop, (line + 1) * height - area.clientHeight, (line - 2) * height);
    if (x < area.scrollLeft || x > area.scrollLeft + area.clientWidth) area.scrollLeft = x - area.clientWidth / 2;
    this.draw();
  }
}
