"use strict";
// Tab, Shift+Tab, Enter and a closing brace in the editor.

function addIndentation(editor, isC) {
  const { area } = editor;
  const lineStart = (offset) => editor.text.slice(0, offset).lastIndexOf("\n") + 1;
  const beforeCaret = () => editor.text.slice(lineStart(area.selectionStart), area.selectionStart);
  const insert = (text) => editor.replace(area.selectionStart, area.selectionEnd, text);
  /** As the text's first indented statement has it. */
  const unit = () => editor.text.match(/^(\t| {2,8})(?=[\w.])/m)?.[1] ?? " ".repeat(isC() ? 4 : 8);
  const outdented = (line, step) => line.replace(new RegExp(`^(\t| {1,${step === "\t" ? 8 : step.length}})`), "");

  function shift(outwards) {
    const { selectionStart: from, selectionEnd: to } = area;
    const [start, step] = [lineStart(from), unit()];
    // A selection that ends at the start of a line leaves that line alone.
    const end = `${editor.text}\n`.indexOf("\n", to > from ? to - 1 : to);
    const old = editor.text.slice(start, end);
    const lines = old.split("\n").map((line) => (outwards ? outdented(line, step) : line && step + line));
    const text = lines.join("\n");
    const caret = Math.max(start, from + text.length - old.length);
    if (text !== old) editor.replace(start, end, text, ...(from === to ? [caret] : [start, start + text.length]));
  }

  function tab(event) {
    const step = unit();
    if (event.shiftKey || editor.text.slice(area.selectionStart, area.selectionEnd).includes("\n"))
      shift(event.shiftKey);
    else insert(step === "\t" ? step : step.slice(beforeCaret().length % step.length));
  }

  function newLine() {
    const line = beforeCaret();
    const indent = line.match(/^[ \t]*/)[0];
    const opens = isC() ? /\{\s*$/.test(line) : /^[\w.$]+:/.test(line);
    insert(`\n${indent}${opens ? unit() : ""}`);
  }

  // Escape lets the next Tab leave, so that the keyboard is not trapped.
  let leaving = false;
  area.addEventListener("keydown", (event) => {
    if (event.key === "Tab" && !leaving && !event.ctrlKey && !event.altKey && !event.metaKey) {
      event.preventDefault();
      tab(event);
    } else if (event.key === "Enter" && !event.isComposing && !event.ctrlKey && !event.metaKey) {
      event.preventDefault();
      newLine();
    } else if (event.key === "}" && isC() && /^\s+$/.test(beforeCaret())) {
      event.preventDefault();
      editor.replace(lineStart(area.selectionStart), area.selectionEnd, `${outdented(beforeCaret(), unit())}}`);
    }
    if (event.key !== "Shift") leaving = event.key === "Escape";
  });
}
