"use strict";

/** Questions about one moment of the recording. A moment is the state just before an instruction. */
const recording = (() => {
  const [instructions, callIndexes, stackPointers] = DATA.moments;
  const calls = DATA.calls.map(([parent, name, title, cfa, layout, depth, first, replaces, later]) => (
    { parent, name, title, cfa, layout, depth, first, replaces, later }
  ));
  const code = DATA.code.map(([address, text, owner, file, line], index) => (
    { address, text, owner, file, line, index }
  ));

  /** How many entries of a history lie at or before the moment. */
  function entriesUpTo(key, moment) {
    const moments = DATA.histories[key]?.[0] ?? [];
    let [low, high] = [0, moments.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (moments[middle] <= moment) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  function value(key, moment) {
    const index = entriesUpTo(key, moment) - 1;
    if (index < 0) return { since: -1, text: "" };
    const [moments, texts] = DATA.histories[key];
    return { since: moments[index], text: texts[index] };
  }

  function cells(call, moment, floor, innermost) {
    const layout = call.later.findLast(([first]) => first <= moment)?.[1] ?? call.layout;
    return DATA.layouts[layout].flatMap(([offset, size, kind, label, style, unit, redZone, type, given]) => {
      const address = call.cfa + offset;
      const { since, text } = value(`${address}:${size}:${style}${unit}${type ? `:${type}` : ""}`, moment);
      const written = since >= call.first || given;
      // Only the upper part is the call's own just now.
      if ((kind === "padding" || !innermost) && address < floor && floor < address + size)
        return [{ address: floor, size: address + size - floor, kind, label, fresh: false, text: "" }];
      if (address + size <= floor && !(innermost && redZone && written)) return [];
      const fresh = written && since === moment && moment > 0;
      return [{ address, size, kind, label, fresh, text: written ? text : "" }];
    });
  }

  /** Outermost first. Each has the lowest address that is its own. */
  function frames(moment) {
    const found = [];
    let floor = stackPointers[moment];
    for (let call = calls[callIndexes[moment]]; call; call = calls[call.parent]) {
      found.push({ call, floor });
      floor = call.cfa;
    }
    return found.reverse();
  }

  return {
    code,
    value,
    cells,
    frames,
    tailCalls: calls.filter((call) => call.replaces).map((call) => call.first),
    last: instructions.length - 1,
    instruction: (moment) => code[instructions[moment]],
    sp: (moment) => stackPointers[moment],
    used: (moment) => Math.max(0, Math.min(DATA.top - stackPointers[moment], 2 * DATA.stackSize + 2 ** 20)),
    depth: (moment) => calls[callIndexes[moment]].depth,
    output: (moment) => (DATA.histories.output?.[1] ?? []).slice(0, entriesUpTo("output", moment)).join(""),
    /** What has been printed, as [stream, text] with neighbours of one stream joined. */
    printed(moment) {
      const runs = [];
      for (let index = 0, count = entriesUpTo("output", moment); index < count; index++) {
        const stream = DATA.histories.stream[1][index];
        if (runs.at(-1)?.[0] !== stream) runs.push([stream, ""]);
        runs.at(-1)[1] += DATA.histories.output[1][index];
      }
      return runs;
    },
  };
})();
