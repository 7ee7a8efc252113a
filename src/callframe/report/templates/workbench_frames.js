"use strict";
// Which function and instruction the cursor stands at, and a pane for each ABI that shows its frame there.

const PANES = [...byId("frames").children];

/** The function and the index of its instruction for a line; -1 stands for the whole frame. */
function locate(functions, line) {
  const spans = functions
    .map((each) => ({ each, lines: each.sourceLines.filter(Boolean) }))
    .filter(({ lines }) => lines.length)
    .map((span) => ({ ...span, start: span.lines[0] }))
    .sort((one, other) => one.start - other.start);
  // Inlining and shared tails put a line in several functions. It belongs to the one that starts last above it.
  const above = spans.findLast(({ start }) => start <= line);
  const holder = [above, ...spans].find((span) => span?.lines.includes(line));
  if (holder) return [holder.each, holder.each.sourceLines.indexOf(line)];
  const below = spans.find(({ start }) => start > line);
  const later = above?.lines.filter((each) => each > line && each < (below?.start ?? Infinity)) ?? [];
  if (later.length) return [above.each, above.each.sourceLines.indexOf(later.reduce((a, b) => Math.min(a, b)))];
  return [(below ?? above)?.each ?? functions[0], -1];
}

/** The stack depth before each line that has code, by its number. */
function depthsOf(build) {
  const depths = new Map();
  if (build.compiled) return depths; // A line of C is many instructions, at many depths.
  for (const { sourceLines, depths: texts } of build.functions ?? []) {
    sourceLines.forEach((line, index) => {
      if (index && line === sourceLines[index - 1]) return;
      const depth = /^-?\d{1,5}$/.test(texts[index]) ? texts[index] : "\u2026";
      depths.set(line, (depths.get(line) ?? depth) === depth ? depth : "\u2026");
    });
  }
  return depths;
}

function showFrames(builds, line, except) {
  PANES[1].hidden = builds.length < 2;
  if (builds.length > 1 && !PANES[1].src) PANES[1].src = "pane"; // It asks again once it has loaded.
  byId("bench").classList.toggle("comparing", builds.length > 1);
  builds.forEach((build, index) => {
    const { pane } = PANES[index].contentWindow;
    if (!pane || pane === except) return;
    if (!build.functions) pane.obstruct(`It does not build${build.abi ? ` for ${build.abi}` : ""}.`);
    else if (!build.functions.length) pane.clear("Type a function, or choose an example, to see its frame.");
    else pane.show(build, ...locate(build.functions, line));
  });
}

/** Gives an inner page the theme of this one. */
function shareTheme(frame) {
  const { theme } = document.documentElement.dataset;
  if (theme && frame.contentDocument) frame.contentDocument.documentElement.dataset.theme = theme;
}
