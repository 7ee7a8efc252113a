"use strict";

const sources = new Map(DATA.sources);
const breakpoints = new Set();
const codeLines = new Map(DATA.codeLines);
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
  row.breakKey = key;
  row.classList.toggle("breakpoint", breakpoints.has(key));
  row.addEventListener("click", () => toggleBreakpoint(key));
  return row;
}

function markBreakpoints() {
  for (const row of document.querySelectorAll(".line")) row.classList.toggle("breakpoint", breakpoints.has(row.breakKey));
}

/** As in a debugger, one on a label or a comment moves to the next line that has an instruction. */
function toggleBreakpoint(clicked) {
  const [, number, file] = /^(\d+) (.*)$/s.exec(clicked) ?? [];
  const line = number && codeLines.get(file)?.find((each) => each >= Number(number));
  if (number && !line) return say(`no instruction follows line ${number}`);
  const key = number ? lineKey(file, line) : clicked;
  if (!breakpoints.delete(key)) {
    breakpoints.add(key);
    const moments = Array.from({ length: recording.last + 1 }, (_, moment) => recording.instruction(moment));
    const reached = moments.some((each) => each && (each.index === key || lineKey(each.file, each.line) === key));
    const moved = number && line !== Number(number) ? `line ${number} has no instruction, so the breakpoint is on line ${line}` : "";
    const remarks = [moved, !reached && "the recording never comes to this breakpoint"].filter(Boolean);
    if (remarks.length) say(remarks.join("; "));
  }
  markBreakpoints();
  pageState.save();
}

function say(words, className = "") {
  byId("event").textContent = words;
  byId("event").className = className;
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

function drawOutput() {
  const pane = byId("output");
  const runs = recording.printed(now);
  const length = runs.reduce((sum, [, text]) => sum + text.length, 0);
  if (length === pane.textContent.length) return;
  pane.replaceChildren();
  for (const [stream, text] of runs) pane.append(element("span", stream === "2" ? "error" : "", text));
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
  const opening = [!DATA.failed && DATA.failure, DATA.opening].filter(Boolean).join("; ");
  const said = atEnd ? DATA.ending : now === 0 ? opening : event.since === now ? event.text : "";
  const [step, last] = [now, recording.last].map((each) => (DATA.start + each).toLocaleString("en"));
  say(said, (DATA.failed ? atEnd : DATA.failure && now === 0) ? "error" : "");
  document.body.classList.toggle("failing", atEnd && DATA.failed);
  byId("position").textContent = `step ${step} of ${last}`
    + ` \u00b7 depth ${recording.depth(now).toLocaleString("en")} \u00b7 ${counted(recording.used(now), "byte")} of stack`;
  byId("time").value = now;
  drawOutput();
  measure();
  moveCursor(now);
  drawCode();
  drawStack();
  drawRegisters();
  pageState.save();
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
  pageState.save();
});
byId("time").max = recording.last;
byId("time").addEventListener("input", (event) => jump(Number(event.target.value)));
const moveCursor = drawPlot(jump);

// In a narrow window the stack takes what is left of the first screen, however long the message is.
const above = [...document.querySelectorAll(".masthead, .transport")];
const measure = () =>
  document.body.style.setProperty("--above", `${above.reduce((sum, node) => sum + node.offsetHeight, 0)}px`);
for (const node of above) new ResizeObserver(() => requestAnimationFrame(measure)).observe(node);

// Another width lays the panes out anew, which would leave the line and sp out of sight.
let laidOutFor = innerWidth;
window.addEventListener("resize", () => {
  if (innerWidth === laidOutFor) return;
  laidOutFor = innerWidth;
  measure();
  drawCode();
  drawStack(now, true);
});

// A run that fails opens at its failure.
const usualMoment = DATA.failed ? recording.last : 0;
const usualSpeed = byId("speed").value;
const files = [...sources.keys()];

/** In the address, a breakpoint is the number of a file and a line, or else the number of an instruction. */
pageState.keep(
  () => ({
    step: now === usualMoment ? "" : DATA.start + now,
    break: [...breakpoints]
      .map((key) => String(key).replace(/^(\d+) (.*)$/s, (_, line, file) => `${files.indexOf(file)}.${line}`))
      .join("_"),
    speed: byId("speed").value === usualSpeed ? "" : byId("speed").value,
  }),
  (state) => {
    breakpoints.clear();
    for (const [, file, number] of (state.break ?? "").matchAll(/(?:(\d+)\.)?(\d+)/g))
      breakpoints.add(file ? lineKey(files[file], number) : Number(number));
    markBreakpoints();
    byId("speed").value = [...byId("speed").options].some((each) => each.value === state.speed) ? state.speed : usualSpeed;
    jump(/^\d+$/.test(state.step) ? state.step - DATA.start : usualMoment);
  },
);
