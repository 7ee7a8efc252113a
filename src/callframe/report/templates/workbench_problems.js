"use strict";
// Findings and errors: the list under the editor, and the marks on its lines.

const SEVERITIES = ["error", "undecided", "warning", "advice"];
const gravity = (problem) => SEVERITIES.indexOf(problem.severity);

/** Those of every build, the gravest first. One that only one of two ABIs has is labelled with it. */
function problemsOf(builds) {
  const key = ({ line, place, rule, message }) => JSON.stringify([line, place, rule, message]);
  const found = new Map();
  for (const build of builds) {
    for (const problem of build.problems) {
      const everywhere = builds.every((other) => other.problems.some((each) => key(each) === key(problem)));
      const message = everywhere ? problem.message : `${build.abi}: ${problem.message}`;
      if (!found.has(key(problem))) found.set(key(problem), { ...problem, message });
    }
  }
  return [...found.values()].sort((one, other) => gravity(one) - gravity(other) || one.line - other.line);
}

function marksOf(problems) {
  const marks = new Map();
  const add = (line, severity, text) => line && text && !marks.has(line) && marks.set(line, { severity, text });
  for (const { line, severity, message } of problems) add(line, severity, message);
  for (const { line, label } of problems.flatMap((problem) => problem.steps)) add(line, "", label);
  return marks;
}

function showProblems(builds, problems, goTo) {
  const link = ({ line, place }) => {
    if (!line) return element("span", "muted", place);
    const button = element("button", "", place);
    button.addEventListener("click", () => goTo(line));
    return button;
  };
  const stepItem = (step) => element("li", "", link(step), " ", element("code", "", step.code), ` ${step.label}`);
  const item = (problem) => {
    const lead = element("strong", problem.severity, problem.severity + (problem.rule ? `[${problem.rule}]` : ""));
    return element(
      "li",
      "",
      element("p", "", lead, " ", link(problem), problem.place ? ": " : "", problem.message),
      element("ol", "steps", ...problem.steps.map(stepItem)),
      problem.remedy ? element("p", "", element("strong", "muted", "help "), problem.remedy) : "",
    );
  };
  byId("problems").replaceChildren(...problems.map(item));

  const notes = new Set(builds.flatMap((build) => build.notes ?? []));
  byId("assumed").hidden = !notes.size;
  byId("notes").replaceChildren(...[...notes].map((note) => element("li", "", note)));

  const unchecked = (build) => `Nothing was checked${builds.length > 1 ? ` (${build.abi})` : ""}.`;
  byId("status").textContent = builds.map((build) => build.summary ?? unchecked(build)).join("\n");
  byId("status").className = problems[0]?.severity ?? (builds[0].functions.length ? "ok" : "muted");
}
