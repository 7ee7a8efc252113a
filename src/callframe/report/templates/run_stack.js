"use strict";
// The stack of a run at one moment: its frames, and below them the limit and the guard page.

const OUTERMOST_SHOWN = 3;
const INNERMOST_SHOWN = 20;
const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

/** The names of those that point into a cell, and how far into it. */
function pointersInto({ address, size }, moment) {
  const fp = Number(recording.value(DATA.framePointer, moment).text);
  const touched = moment === recording.last && DATA.failed ? DATA.overflow : null;
  return [[DATA.framePointer, fp], [DATA.stackPointer, recording.sp(moment)], ["fault", touched]]
    .filter(([, at]) => at !== null && address <= at && at < address + size)
    .map(([name, at]) => {
      const node = element("span", name === "fault" ? "error" : "", name);
      if (at > address) node.append(element("small", "", ` (+${at - address})`));
      node.classList.toggle("sp", name === DATA.stackPointer);
      return node;
    });
}

function drawCell(cell, moment) {
  const row = element(
    "div",
    `cell slot-${cell.kind}`,
    element("span", "address", cell.address.toString(16)),
    element("span", "label", cell.label || counted(cell.size, "byte")),
    element("span", cell.fresh ? "value fresh" : "value", cell.text),
    element("span", "pointer", ...pointersInto(cell, moment)),
  );
  row.title = `${cell.label} (${counted(cell.size, "byte")}) ${cell.text}`;
  return row;
}

function drawGuard(moment) {
  const [address, end] = DATA.guard;
  const free = recording.sp(moment) - end;
  const room = free >= 0 ? `${counted(free, "byte")} left` : `${DATA.stackPointer} is ${counted(-free, "byte")} past it`;
  const page = drawCell({ address, size: end - address, kind: "guard", label: "guard page", text: "not mapped" }, moment);
  page.className = "guard-page";
  const guard = element("div", "", element("p", "limit", `stack limit ${end.toString(16)}: ${room}`), page);
  guard.id = "guard";
  return guard;
}

/** What lies of each cell between two addresses. A part has no value to show. */
function clipped(cells, low, high) {
  return cells.flatMap((cell) => {
    const address = Math.max(cell.address, low);
    const size = Math.min(cell.address + cell.size, high) - address;
    return size <= 0 ? [] : [size === cell.size ? cell : { ...cell, address, size, text: "" }];
  });
}

function drawFrame({ call, floor }, innermost, moment = now) {
  const size = call.cfa > floor ? counted(call.cfa - floor, "byte") : "no frame";
  const heading = element("h3", "", element("span", "", call.title));
  if (call.replaces) heading.append(element("span", "tail", `tail call from ${call.replaces}`));
  heading.append(element("span", "muted", size));
  const frame = element("div", "frame", heading);
  frame.classList.toggle("innermost", innermost);
  const cells = recording.cells(call, moment, floor, innermost);
  const rows = (some) => some.map((cell) => drawCell(cell, moment));
  const [guard, limit] = DATA.guard ?? [];
  if (floor < limit && limit <= call.cfa)
    frame.append(...rows(clipped(cells, limit, Infinity)), drawGuard(moment), ...rows(clipped(cells, 0, guard)));
  else frame.append(...rows(cells));
  return frame;
}

/** The pane follows sp, unless it has been scrolled away from there to look at something else. */
function drawStack(moment = now, refocus = false) {
  const pane = byId("stack");
  const focus = () => pane.querySelector(".sp")?.parentElement.parentElement ?? pane.querySelector(".innermost");
  const below = (node) => node.getBoundingClientRect().bottom - pane.getBoundingClientRect().top - pane.clientHeight;
  const follows = refocus || !focus() || below(focus()) < 2;
  const scrolled = pane.scrollTop;
  const frames = recording.frames(moment);
  const inner = frames.slice(-INNERMOST_SHOWN);
  const outer = frames[0].call.depth === 1 ? frames.slice(0, -INNERMOST_SHOWN).slice(0, OUTERMOST_SHOWN) : [];
  const hidden = recording.depth(moment) - inner.length - outer.length;
  pane.replaceChildren(
    ...outer.map((frame) => drawFrame(frame, false, moment)),
    ...(hidden ? [element("p", "elided", counted(hidden, "more call"))] : []),
    ...inner.map((frame) => drawFrame(frame, frame === inner.at(-1), moment)),
  );
  if (DATA.guard && !byId("guard")) pane.append(drawGuard(moment));
  pane.scrollTop = scrolled;
  const fault = pane.querySelector(".pointer > .error")?.parentElement.parentElement;
  if (fault || follows) pane.scrollTop += Math.max(below(fault ?? focus()) + 10, 0);
}
