"use strict";

/** Draws stack depth over time, downwards as the stack grows. Returns a function that moves its cursor. */
function drawPlot(seek) {
  const plot = byId("plot");
  const width = Math.max(recording.last, 1);
  let [peak, path] = [0, "M0,0"];
  for (let moment = 0; moment <= recording.last; moment++) peak = Math.max(peak, recording.used(moment));
  for (let moment = 0, before = 0; moment <= recording.last; moment++) {
    const used = recording.used(moment);
    if (used !== before) path += `H${moment}V${(96 * used / peak).toFixed(2)}`;
    before = used;
  }
  plot.setAttribute("viewBox", `0 0 ${width} 100`);
  byId("plot-area").setAttribute("d", `${path}H${width}V0`);
  byId("plot-scale").textContent = `stack in use, 0 to ${peak.toLocaleString("en")} bytes`;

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
