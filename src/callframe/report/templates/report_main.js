"use strict";
// Ties the parts together: what is picked in one shows in the others.

const NO_FRAME = { cells: [], bases: [], rest: [], lines: [], words: [] };
const picked = { function: null, frame: NO_FRAME, line: null, touches: "" };
const functions = new FunctionList(pickFunction);
const listing = new ListingView(pickInstruction);
const frameView = new FrameView(pickSlot);

function pickFunction(each) {
  if (each === picked.function) return;
  picked.function = each;
  picked.frame = each.frame ? unpackFrame(each) : NO_FRAME;
  byId("function").hidden = false;
  byId("panes").hidden = !each.frame;
  byId("no-code").hidden = Boolean(each.frame);
  byId("name").textContent = each.name;
  byId("verdict").textContent = each.verdict ?? "";
  byId("verdict").className = each.verdict ? `badge ${each.verdict}` : "";
  const origin = text(each.origin) + (each.address ? ` at 0x${each.address}` : "");
  const aliases = each.aliases && `also named ${each.aliases.join(", ")}`;
  byId("about").textContent = [each.size !== null && text(each.sizeText), origin, aliases]
    .filter(Boolean)
    .join(" \u00b7 ");
  drawFindings();
  listing.show(picked.frame, each.findings ?? []);
  frameView.show(picked.frame);
  functions.select(each);
  pickSlot(-1);
  const cause = each.findings?.[0]?.steps.find((step) => step.role === "cause");
  pickInstruction(cause?.at ?? each.reasons?.[0]?.[1] ?? -1);
}

function drawFindings() {
  const { lines } = picked.frame;
  const instructionAt = (address, at) => lines[lineOf(lines, address, at)]?.[listing.syntax];
  showFindings(picked.function, instructionAt, pickAddress);
}

/** In a narrow window the code lies below the findings, so the page has to scroll too. */
function pickAddress(address, at) {
  const index = lineOf(picked.frame.lines, address, at);
  pickInstruction(index);
  if (index < 0) return;
  byId("listing").parentElement.scrollIntoView({ block: "nearest" });
  listing.rows[index].firstChild.scrollIntoView({ block: "nearest" });
}

function pickInstruction(index) {
  picked.line = picked.frame.lines[index];
  listing.select(index);
  frameView.setMoment(picked.line);
  describeMoment();
}

function pickSlot(index) {
  frameView.select(index);
  const count = listing.light(index);
  const label = picked.frame.cells[index]?.label;
  picked.touches = label
    ? ` ${counted(count, "instruction")} ${count === 1 ? "touches" : "touch"} \u201c${label}\u201d.`
    : "";
  describeMoment();
}

function describeMoment() {
  const { line, frame } = picked;
  const sp = line?.moment.sp;
  const origin =
    sp && (sp.base === null ? "the CFA" : sp.base === "alloca" ? "the allocation" : "the realignment");
  const where = sp
    ? `${sp.name} is ${sp.offset ? `${counted(Math.abs(sp.offset), "byte")} ${sp.offset < 0 ? "below" : "above"}` : "at"} ${origin}`
    : "the stack pointer is at no fixed place";
  const whole = frame.cells.length ? "After the prologue." : "The frame could not be recovered.";
  byId("moment").textContent = (line ? `Before 0x${line.address}, ${where}.` : whole) + picked.touches;
  byId("rest").disabled = !line && !picked.touches;
}

function pickNothing() {
  pickSlot(-1);
  pickInstruction(-1);
}

byId("rest").addEventListener("click", pickNothing);
byId("function").addEventListener("keydown", (event) => event.key === "Escape" && pickNothing());
document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target === byId("search")) return;
  event.preventDefault();
  byId("search").focus();
  byId("search").select();
});
function setSyntax(syntax) {
  byId("syntax").querySelector(`[value="${syntax}"]`).checked = true;
  listing.setSyntax(syntax);
  if (picked.function) drawFindings();
}

byId("syntax").hidden = !DATA.syntax;
byId("syntax").addEventListener("change", (event) => setSyntax(event.target.value));
const icicle = DATA.depth?.length ? new Icicle(pickFunction) : null;
