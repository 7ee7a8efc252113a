"use strict";

const OUTERMOST_SHOWN = 3;
const INNERMOST_SHOWN = 20;
const sources = new Map(DATA.sources);
const breakpoints = new Set();
const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
let now = 0;
let playing = null;

const lineKey = (file, line) => `${line} ${file}`;

/** A pane of code. It is rebuilt only when `name` changes. */
function codePane(id) {
  const pane = byId(id);
  let [shown, rows, current] = [null, new Map(), null];
  return (name, makeRows, key) => {
    if (name !== shown) {
      shown = name;
      rows = new Map(makeRows().map(([rowKey, number, text]) => [rowKey, codeRow(rowKey, number, text)]));
      pane.replaceChildren();
      for (const row of rows.values()) pane.append(row);
    }
    current?.classList.remove("current");
    current = rows.get(key);
    current?.classList.add("current");
    const offset = current ? current.offsetTop - pane.scrollTop : 0;
    if (current && (offset < 20 || offset > pane.clientHeight - 40)) pane.scrollTop += offset - pane.clientHeight / 2;
  };
}

function codeRow(key, number, text) {
  const row = element("div", "line", element("span", "number", number), text);
  row.classList.toggle("breakpoint", breakpoints.has(key));
  row.addEventListener("click", () => {
    if (row.classList.toggle("breakpoint")) breakpoints.add(key);
    else breakpoints.delete(key);
  });
  return row;
}

const showSource = codePane("source");
const showListing = codePane("listing");

function drawCode() {
  const next = recording.instruction(now);
  const { file, line, owner, index } = next ?? recording.instruction(now - 1);
  const lines = sources.get(file);
  byId("source-panel").hidden = !lines;
  byId("listing-panel").hidden = Boolean(lines) && !DATA.compiled.includes(file);
  byId("source-name").textContent = file;
  byId("listing-name").textContent = `Instructions of ${owner}`;
  const numbered = () => (lines ?? []).map((text, at) => [lineKey(file, at + 1), `${at + 1}`, text]);
  showSource(file, numbered, next && lineKey(file, line));
  const own = () => recording.code.filter((each) => each.owner === owner);
  showListing(owner, () => own().map((each) => [each.index, each.address.toString(16), each.text]), next && index);
}

function drawFrame({ call, floor }, innermost) {
  const sp = recording.sp(now);
  const fp = Number(recording.value(DATA.framePointer, now).text);
  const size = call.cfa > floor ? counted(call.cfa - floor, "byte") : "no frame";
  const remark = call.replaces ? `tail call from ${call.replaces}, ${size}` : size;
  const frame = element("div", "frame", element("h3", "", call.title, element("span", "muted", remark)));
  frame.classList.toggle("innermost", innermost);
  for (const cell of recording.cells(call, now, floor, innermost)) {
    const holds = (address) => cell.address <= address && address < cell.address + cell.size;
    const pointers = [holds(fp) && DATA.framePointer, holds(sp) && DATA.stackPointer].filter(Boolean);
    const row = element(
      "div",
      `cell slot-${cell.kind}`,
      element("span", "address", cell.address.toString(16)),
      element("span", "label", cell.label || counted(cell.size, "byte")),
      element("span", cell.fresh ? "value fresh" : "value", cell.text),
      element("span", "pointer", pointers.join(" ")),
    );
    row.title = `${cell.label} (${counted(cell.size, "byte")}) ${cell.text}`;
    frame.append(row);
  }
  return frame;
}

function drawStack() {
  const frames = recording.frames(now);
  const inner = frames.slice(-INNERMOST_SHOWN);
  const outer = frames[0].call.depth === 1 ? frames.slice(0, -INNERMOST_SHOWN).slice(0, OUTERMOST_SHOWN) : [];
  const hidden = recording.depth(now) - inner.length - outer.length;
  const pane = byId("stack");
  pane.replaceChildren(
    ...outer.map((frame) => drawFrame(frame, false)),
    ...(hidden ? [element("p", "elided", counted(hidden, "more call"))] : []),
    ...inner.map((frame) => drawFrame(frame, frame === inner.at(-1))),
  );
  pane.scrollTop = pane.scrollHeight;
}

function drawRegisters() {
  const lost = recording.value("lost", now).text.split(" ");
  byId("registers").replaceChildren(...DATA.registers.map((name) => {
    const { since, text } = recording.value(name, now);
    const row = element("div", "register", element("span", "name", name), element("span", "value", text));
    row.dataset.name = name;
    row.title = text;
    row.classList.toggle("preserved", DATA.preserved.includes(name));
    row.classList.toggle("lost", lost.includes(name));
    row.classList.toggle("fresh", since === now && now > 0 && !lost.includes(name));
    return row;
  }));
}

function seek(moment) {
  now = Math.max(0, Math.min(moment, recording.last));
  const atEnd = now === recording.last;
  const event = recording.value("event", now);
  const said = atEnd ? DATA.ending : now === 0 ? DATA.opening : event.since === now ? event.text : "";
  const [step, last] = [now, recording.last].map((each) => (DATA.start + each).toLocaleString("en"));
  byId("event").textContent = byId("event").title = said;
  byId("event").className = atEnd && DATA.failed ? "error" : "";
  byId("position").textContent = `step ${step} of ${last}`
    + ` \u00b7 depth ${recording.depth(now)} \u00b7 ${counted(recording.used(now), "byte")} of stack`;
  byId("time").value = now;
  byId("output").textContent = recording.output(now);
  byId("output").scrollTop = byId("output").scrollHeight;
  moveCursor(now);
  drawCode();
  drawStack();
  drawRegisters();
}

/** A line's breakpoint holds on arriving at the line, not at each of its instructions. */
function isBreakpoint(moment) {
  const [here, before] = [recording.instruction(moment), recording.instruction(moment - 1)];
  if (!here) return false;
  const arrives = !before || before.line !== here.line || before.file !== here.file || before.index >= here.index;
  return breakpoints.has(here.index) || (arrives && breakpoints.has(lineKey(here.file, here.line)));
}

/** Moves in one direction until `done`, a breakpoint or an end. Says whether it could go on. */
function travel(direction, done) {
  let moment = now + direction;
  const isOpen = () => moment > 0 && moment < recording.last && !isBreakpoint(moment);
  while (isOpen() && !done(moment)) moment += direction;
  const open = isOpen();
  seek(moment);
  return open;
}

function pause() {
  clearInterval(playing?.timer);
  playing?.button.removeAttribute("aria-pressed");
  playing = null;
}

function play(button, direction, wasPlaying) {
  if (wasPlaying === button) return;
  if (direction > 0 && now === recording.last) seek(0);
  const speed = Number(byId("speed").value);
  const stride = Math.ceil(speed / 30);
  const timer = setInterval(() => {
    const goal = now + direction * stride;
    if (!travel(direction, (moment) => moment === goal)) pause();
  }, 1000 * stride / speed);
  button.setAttribute("aria-pressed", "true");
  playing = { button, timer, direction };
}

const ACTIONS = {
  first: () => seek(0),
  back: () => seek(now - 1),
  step: () => seek(now + 1),
  over: () => travel(1, (moment) => recording.depth(moment) <= recording.depth(now)),
  out: () => travel(1, (moment) => recording.depth(moment) < recording.depth(now)),
  last: () => seek(recording.last),
  play: (wasPlaying) => play(byId("play"), 1, wasPlaying),
  rewind: (wasPlaying) => play(byId("rewind"), -1, wasPlaying),
};
const KEYS = { Home: "first", ArrowLeft: "back", ArrowRight: "step", n: "over", o: "out", End: "last", " ": "play", r: "rewind" };

function act(name) {
  const wasPlaying = playing?.button;
  pause();
  ACTIONS[name](wasPlaying);
}

function jump(moment) {
  pause();
  seek(moment);
}

for (const name of Object.keys(ACTIONS)) byId(name).addEventListener("click", () => act(name));
document.addEventListener("keydown", (event) => {
  const isTheControls = event.target.matches("select") || (event.key === " " && event.target.matches("button"));
  if (!KEYS[event.key] || isTheControls || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  act(KEYS[event.key]);
});
byId("speed").addEventListener("change", () => {
  const was = playing;
  pause();
  if (was) play(was.button, was.direction);
});
byId("time").max = recording.last;
byId("time").addEventListener("input", (event) => jump(Number(event.target.value)));
const moveCursor = drawPlot(jump);
seek(0);
