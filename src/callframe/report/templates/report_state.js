"use strict";
// What the report keeps in its address. A key that is missing or makes no sense takes its usual value.

/** A name, and where several in the list share it, a number too. */
function keyOf(list, item) {
  const nth = list.filter((each) => each.name === item.name).indexOf(item);
  return nth ? `${item.name}~${nth + 1}` : item.name;
}

function byKey(list, key = "") {
  const [, name, nth] = /^(.*)~(\d+)$/s.exec(key) ?? [];
  return list.find((each) => each.name === key) ?? list.filter((each) => each.name === name)[nth - 1];
}

function currentState() {
  return {
    ...(icicle && { entry: keyOf(DATA.depth, icicle.entry), ...icicle.position }),
    function: picked.function && keyOf(DATA.functions, picked.function),
    instruction: listing.current >= 0 ? listing.current + 1 : "",
    slot: frameView.current >= 0 ? frameView.current + 1 : "",
    syntax: DATA.syntax && listing.syntax !== DATA.syntax ? listing.syntax : "",
    ...functions.arrangement,
  };
}

let shownState = {};

function showState(state) {
  functions.arrange(state);
  if (DATA.syntax) setSyntax(["att", "intel"].includes(state.syntax) ? state.syntax : DATA.syntax);
  picked.function = null;
  const failing = DATA.depth?.find((entry) => entry.verdict && !entry.fits);
  icicle?.showEntry(byKey(DATA.depth, state.entry) ?? failing ?? DATA.depth[0], state);
  const named = byKey(DATA.functions, state.function);
  const chosen = named ?? picked.function ?? functions.shown[0] ?? functions.sorted[0];
  if (chosen) pickFunction(chosen);
  if (named) {
    const index = (list, number) => (list[number - 1] ? number - 1 : -1);
    pickSlot(index(picked.frame.cells, state.slot));
    pickInstruction(index(picked.frame.lines, state.instruction));
  }
  shownState = currentState();
}

/** Back returns to the entry or the function before, but not to each one that an arrow key passed. */
function saveState(event) {
  const [before, state] = [shownState, currentState()];
  if (JSON.stringify(state) === JSON.stringify(before)) return;
  shownState = state;
  const isChosen = event.type === "click" || event.key === "Enter";
  pageState.save(state.entry !== before.entry || (isChosen && state.function !== before.function));
}

pageState.keep(currentState, showState);
for (const type of ["click", "dblclick", "keydown", "input", "change"]) addEventListener(type, saveState);
