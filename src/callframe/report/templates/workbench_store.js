"use strict";
// What was typed and chosen. A tab keeps its own across reloads, and a new tab starts from the latest.

const STORE_KEY = `callframe workbench ${DATA.path}`;
const STORES = ["sessionStorage", "localStorage"];

function recall() {
  for (const store of STORES) {
    try {
      const state = JSON.parse(window[store].getItem(STORE_KEY));
      if (typeof state?.text === "string") return state;
    } catch {
      // The browser forbids this storage.
    }
  }
  return null;
}

/** Whether a reload would bring it back. */
function remember(state) {
  const text = JSON.stringify(state);
  const kept = STORES.map((store) => {
    try {
      window[store].setItem(STORE_KEY, text);
      return true;
    } catch {
      return false;
    }
  });
  return kept[0];
}
