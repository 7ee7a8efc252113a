"use strict";

const DATA = JSON.parse(document.getElementById("data").textContent);

const byId = (id) => document.getElementById(id);

/** A new element. Children that are strings become text, so they are never read as markup. */
function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children);
  return node;
}

/**
 * The page's state, kept after the # of its address so that Back, a reload and a link all bring it back.
 * Each part of a page calls `keep` with a function that gives its keys, and one that shows them.
 */
const pageState = (() => {
  // Browsers ignore or refuse a flood of changes to the history, as a held key or a drag would make.
  const [BURST, PERIOD, PACE] = [25, 10000, 250];
  const parts = [];
  let [recent, timer, restoring] = [[], null, false];
  const stated = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

  function write(isNew) {
    clearTimeout(timer);
    timer = null;
    const pairs = parts.flatMap(({ read }) => Object.entries(read())).filter(([, value]) => (value ?? "") !== "");
    const hash = pairs.length ? `#${new URLSearchParams(pairs)}` : "";
    if (hash === location.hash) return;
    recent.push(performance.now());
    try {
      history[isNew && window === top ? "pushState" : "replaceState"](null, "", location.href.split("#")[0] + hash);
    } catch {
      // A page within a sandboxed frame has no address of its own.
    }
  }

  /** `isNew` makes it a place to which Back returns. */
  function save(isNew = false) {
    if (restoring) return;
    recent = recent.filter((time) => time > performance.now() - PERIOD);
    if (isNew || recent.length < BURST) write(isNew);
    else timer ??= setTimeout(write, PACE);
  }

  function restore(some = parts) {
    clearTimeout(timer);
    [timer, restoring] = [null, true];
    try {
      for (const { show } of some) show(stated());
    } finally {
      restoring = false;
    }
  }

  addEventListener("hashchange", () => restore());
  return {
    save,
    keep(read, show) {
      parts.push({ read, show });
      restore(parts.slice(-1));
    },
  };
})();

pageState.keep(
  () => ({ theme: document.documentElement.dataset.theme }),
  ({ theme }) => {
    if (["light", "dark"].includes(theme)) document.documentElement.dataset.theme = theme;
    else delete document.documentElement.dataset.theme;
  },
);
byId("theme").addEventListener("click", () => {
  const root = document.documentElement;
  const dark = root.dataset.theme
    ? root.dataset.theme === "dark"
    : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = dark ? "light" : "dark";
  pageState.save();
});
