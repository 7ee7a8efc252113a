"use strict";

/** Draws stack depth over time, downwards as the stack grows. Returns a function that moves its cursor. */
function drawPlot(seek) {
  const plot = byId("plot");
  const width = Math.max(recording.last, 1);
  const used = Array.from({ length: recording.last + 1 }, (_, moment) => recording.used(moment));
  const peak = used.reduce((one, other) => Math.max(one, other));
  const least = DATA.start ? used.reduce((one, other) => Math.min(one, other)) : 0;
  const level = (bytes) => (96 * (bytes - least) / Math.max(peak - least, 1)).toFixed(2);
  const turns = used.map((bytes, moment) => (bytes === used[moment - 1] ? "" : `H${moment}V${level(bytes)}`));
  plot.setAttribute("viewBox", `0 0 ${width} 100`);
  byId("plot-area").setAttribute("d", `M0,0${turns.join("")}H${width}V0`);
  byId("plot-scale").textContent = `stack over time: ${least.toLocaleString("en")} bytes at the top, ${peak.toLocaleString("en")} at the bottom`;

  function follow(event) {
    if (!event.buttons) return;
    const box = plot.getBoundingClientRect();
    seek(Math.round(width * (event.clientX - box.left) / box.width));
  }
  plot.addEventListener("pointerdown", follow);
  plot.addEventListener("pointermove", follow);

  return (moment) => {
    for (const end of ["x1", "x2"]) byId("plot-cursor").setAttribute(end, moment);
  };
}
