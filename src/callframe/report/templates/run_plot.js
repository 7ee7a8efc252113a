"use strict";

/** Draws stack depth over time, downwards as the stack grows. Returns a function that moves its cursor. */
function drawPlot(seek) {
  const [FULL, GUARD_TOP, GUARD_HEIGHT, MOST_MARKS] = [96, 72, 16, 200];
  const plot = byId("plot");
  // Each moment has a column of its own, the last one too.
  const width = recording.last + 1;
  const used = Array.from({ length: width }, (_, moment) => recording.used(moment));
  const peak = used.reduce((one, other) => Math.max(one, other));
  const limit = DATA.guard && DATA.top - DATA.guard[1];
  const showsLimit = Boolean(DATA.guard) && (DATA.overflow !== null || 2 * peak > limit);
  const lowest = DATA.start ? used.reduce((one, other) => Math.min(one, other)) : 0;
  const least = showsLimit ? Math.min(lowest, limit - 1) : lowest;

  /** With the limit in view, the guard page and what lies beyond it each have a band of their own. */
  function level(bytes) {
    if (!showsLimit) return (FULL * (bytes - least)) / Math.max(peak - least, 1);
    const [past, page] = [bytes - limit, DATA.guard[1] - DATA.guard[0]];
    if (past <= 0) return (GUARD_TOP * (bytes - least)) / (limit - least);
    return past <= page ? GUARD_TOP + (GUARD_HEIGHT * past) / page : FULL;
  }

  const turns = used.map((bytes, moment) => (bytes === used[moment - 1] ? "" : `H${moment}V${level(bytes).toFixed(2)}`));
  const grouped = (number) => number.toLocaleString("en");
  const marks = recording.tailCalls.length <= MOST_MARKS ? recording.tailCalls : [];
  plot.setAttribute("viewBox", `0 0 ${width} 100`);
  byId("plot-area").setAttribute("d", `M0,0${turns.join("")}H${width}V0`);
  byId("plot-tails").setAttribute("d", marks.map((moment) => `M${moment + 0.5},0v100`).join(""));
  if (showsLimit) {
    byId("plot-guard").setAttribute("d", `M0,${GUARD_TOP}H${width}v${GUARD_HEIGHT}H0z`);
    byId("plot-limit").setAttribute("d", `M0,${GUARD_TOP}H${width}`);
  }
  byId("plot-scale").textContent = [
    `stack over time: ${grouped(least)} bytes at the top, ${grouped(peak)} at ${showsLimit ? "most" : "the bottom"}`,
    showsLimit && `red: the limit of ${grouped(limit)}, and the guard page`,
    marks.length && "dashes: tail calls",
  ].filter(Boolean).join("; ");

  function follow(event) {
    const box = plot.getBoundingClientRect();
    seek(Math.floor((width * (event.clientX - box.left)) / box.width));
  }
  plot.addEventListener("pointerdown", (event) => {
    if (event.button) return;
    plot.setPointerCapture(event.pointerId);
    follow(event);
  });
  plot.addEventListener("pointermove", (event) => plot.hasPointerCapture(event.pointerId) && follow(event));

  return (moment) => {
    for (const end of ["x1", "x2"]) byId("plot-cursor").setAttribute(end, moment + 0.5);
  };
}
