"use strict";
// Ties the parts together: an edit or a choice is kept, coloured and checked, and the cursor picks the frame.

const PAUSE_MS = 100;
const MENUS = ["language", "abi", "second_abi", "simulator", "level"];
const FIELDS = [...MENUS, "call", "stdin"];

const kept = recall() ?? (DATA.path ? { text: "" } : DATA.examples[0]);
const editor = new Editor(kept.text, changed, moved);
const player = new Player(() => {
  moved();
  editor.area.focus();
});
const follower = DATA.path ? new Follower(editor, kept.base ?? "", takeFile, includedChanged) : null;
/** The results for the text as it is now; null while they are awaited. */
let builds = null;
/** What was typed before an example or the file last took its place. Undo reaches it even after a reload. */
let displaced = kept.displaced;
let language = "assembly";
let pause = null;
let colouring = false;
let safe = true;

const draft = () => ({ text: editor.text, ...Object.fromEntries(FIELDS.map((id) => [id, byId(id).value])) });

function keep() {
  const { theme } = document.documentElement.dataset;
  safe = remember({ ...draft(), line: editor.line, base: follower?.base, displaced, theme });
  player.compare(draft());
}

function tell(message) {
  byId("alert").hidden = !message;
  byId("alert").textContent = message;
  if (message) byId("alert").scrollIntoView({ block: "nearest" });
}

function changed() {
  builds = null;
  byId("bench").setAttribute("aria-busy", "true");
  byId("undo").disabled = !editor.history.past.length;
  byId("redo").disabled = !editor.history.future.length;
  abandon("check");
  clearTimeout(pause);
  pause = setTimeout(check, PAUSE_MS);
  tell("");
  follower?.describe();
  keep();
  colour();
}

function moved(except) {
  if (builds) showFrames(builds, editor.line, except);
}

function goTo(line) {
  editor.goTo(line);
  editor.area.focus();
}

/** Shows in a menu's first entry what it has come to mean. */
function showDetected(id, value) {
  byId(id).options[0].text = value && !byId(id).value ? `auto (${value})` : "auto";
}

/** One request at a time, and another if the text has moved on. */
async function colour() {
  if (colouring) return;
  const asked = { text: editor.text, language: byId("language").value };
  colouring = true;
  const answer = await ask("highlight", asked);
  colouring = false;
  if (asked.text !== editor.text || asked.language !== byId("language").value) return colour();
  if (!answer.lines) return;
  editor.colour(answer.lines);
  language = answer.language;
  showDetected("language", language === "c" ? "C" : language);
  byId("level").disabled = language !== "c";
  byId("simulator").disabled = language === "c";
}

async function check() {
  const asked = draft();
  const answer = await ask("check", asked);
  if (!answer) return;
  const abis = [asked.abi || (asked.second_abi && "the first ABI"), asked.second_abi];
  builds = (answer.builds ?? [answer]).map((build, index) => ({ abi: abis[index], ...build }));
  const problems = problemsOf(builds);
  showProblems(builds, problems, goTo);
  editor.annotate(marksOf(problems), depthsOf(builds[0]));
  showDetected("abi", builds[0].functions && builds[0].abi);
  moved();
  byId("bench").setAttribute("aria-busy", "false");
}

async function run(event) {
  event.preventDefault();
  tell("");
  const [problem] = await player.run(draft());
  player.compare(draft());
  if (!problem) return;
  moved();
  tell(`It cannot run: ${problem.place ? `${problem.place}: ` : ""}${problem.message}`);
  if (problem.line) goTo(problem.line);
}

/** The cursor goes to the first change, so the frame is the one that the user is working on. */
function takeFile(text, typed) {
  if (typed) displaced = editor.text;
  const first = !editor.text;
  const [same] = sharedEnds(editor.text, text);
  if (first) editor.replace(0, 0, text, 0);
  else editor.replace(0, editor.text.length, text, same);
  if (first) editor.history.past.pop();
  byId("undo").disabled = !editor.history.past.length;
}

function includedChanged() {
  player.outdate();
  changed();
}

function showInput(shown) {
  byId("stdin").hidden = !shown;
  byId("show-stdin").setAttribute("aria-expanded", shown);
}

function takeExample(example) {
  if (!DATA.examples.some((each) => each.text === editor.text)) displaced = editor.text;
  for (const id of FIELDS.filter((each) => each !== "level")) byId(id).value = example[id] ?? "";
  showInput(Boolean(example.stdin));
  player.close();
  editor.replace(0, editor.text.length, example.text, 0);
}

/** What each entry of the Save menu does; null where there is nothing to save now. */
function savers() {
  const each = builds?.[0].functions?.length && locate(builds[0].functions, editor.line)[0];
  const saveSvg = (name, svg) => download(`${name}.svg`, "image/svg+xml", svg);
  const drawn = async (figure) => {
    const answer = await ask("figure", { ...draft(), function: each.name, figure });
    if (answer?.svg) saveSvg(each.name, answer.svg);
    else if (answer) tell(`It cannot be drawn: ${answer.problems[0].message}`);
  };
  const atCursor = () => {
    const pages = PANES.filter((_, index) => builds[index]?.functions?.length).map((pane) => pane.contentDocument);
    const caption = (page) => ["name", "about", "moment"].map((id) => page.getElementById(id).textContent);
    saveSvg(each.name, snapshot(pages.map((page) => [caption(page), page.getElementById("frame")])));
  };
  const ofRun = (id) => {
    const page = player.document;
    const caption = () => [page.title, page.getElementById("position").textContent];
    return page?.getElementById(id) && (() => saveSvg(id, snapshot([[caption(), page.getElementById(id)]])));
  };
  return {
    cursor: each && !player.document && atCursor,
    frame: each && (() => drawn("frame")),
    listing: each && (() => drawn("listing")),
    stack: ofRun("stack"),
    plot: ofRun("plot"),
    source: () => download(DATA.name || (language === "c" ? "program.c" : "program.s"), "text/plain", editor.text),
  };
}

/** A menu whose entries are commands, and which then shows its title again. */
function onCommand(id, act) {
  byId(id).addEventListener("change", ({ target }) => {
    const { value } = target;
    target.value = "";
    if (value) act(value);
  });
}

for (const id of FIELDS) {
  if (kept[id]) byId(id).value = kept[id];
  if (byId(id).selectedIndex < 0) byId(id).selectedIndex = 0;
  byId(id).addEventListener("input", MENUS.includes(id) ? changed : keep);
}
onCommand("example", (index) => takeExample(DATA.examples[index]));
onCommand("save", (name) => (savers()[name] || (() => tell("There is no such figure now.")))());
for (const type of ["focus", "pointerdown", "keydown"])
  byId("save").addEventListener(type, () => {
    const possible = savers();
    for (const option of byId("save").options) option.disabled = Boolean(option.value) && !possible[option.value];
  });
for (const id of ["undo", "redo"]) byId(id).addEventListener("click", () => editor.travel(id === "undo"));
byId("launch").addEventListener("submit", run);
byId("show-stdin").addEventListener("click", () => showInput(byId("stdin").hidden));
byId("settings").addEventListener("click", ({ target }) =>
  target.setAttribute("aria-expanded", target.getAttribute("aria-expanded") !== "true"),
);
byId("theme").addEventListener("click", () => {
  document.querySelectorAll("iframe").forEach(shareTheme);
  keep();
});
document.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) run(event);
});
window.addEventListener("pagehide", keep);
window.addEventListener("beforeunload", (event) => safe || event.preventDefault());

for (const frame of PANES) {
  const connect = () => {
    const { pane } = frame.contentWindow;
    if (!pane) return;
    shareTheme(frame);
    pane.onLine = (line) => {
      // A line of C has many instructions, and this pane keeps the one that was picked.
      if (!line || !builds) return;
      editor.line = line;
      editor.goTo(line);
      moved(pane);
    };
    moved();
  };
  frame.addEventListener("load", connect);
  connect();
}

if (kept.theme) document.documentElement.dataset.theme ??= kept.theme;
PANES.forEach(shareTheme);
if (displaced) editor.history.past.push({ text: displaced, from: 0, to: 0 });
addIndentation(editor, () => language === "c");
showInput(Boolean(kept.stdin));
editor.goTo(kept.line ?? 1);
changed();
follower?.start();
