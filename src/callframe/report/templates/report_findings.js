"use strict";
// What `check` said of a function. Each step of a finding's path leads to its instruction.

function showFindings(each, instructionAt, pickAddress) {
  const stepRow = (step) => {
    const place = step.line ? `${step.file ? `${step.file}:` : "line "}${step.line}` : `0x${step.address}`;
    const button = element(
      "button",
      `step ${step.role}`,
      element("span", "mono muted", place),
      element("span", "mono", step.source || instructionAt(step.address, step.at) || step.instruction),
      element("span", "", step.label),
    );
    button.addEventListener("click", () => pickAddress(step.address, step.at));
    return element("li", "", button);
  };
  const card = (severity, ...children) => {
    const node = element("section", "panel finding", ...children);
    node.dataset.severity = severity;
    return node;
  };
  const remark = (lead, className, words) =>
    element("p", "", element("strong", className, lead), ` ${words}`);

  const cards = (each.findings ?? []).map((finding) => {
    const claim = remark(`${finding.severity}[${finding.rule}]`, finding.severity, finding.message);
    claim.append(element("span", "muted", ` ${finding.place || `at 0x${finding.address}`}`));
    const path = element("ol");
    fill(path, finding.steps.map(stepRow));
    return card(finding.severity, claim, path, finding.remedy && remark("help", "muted", finding.remedy));
  });
  for (const [reason, at] of each.reasons ?? (each.reason ? [[each.reason, -1]] : [])) {
    const doubt = card("warning", remark("undecided", "warning", reason));
    if (at >= 0) {
      const link = element("button", "doubt", "Go to ", element("span", "mono", instructionAt(null, at)));
      link.addEventListener("click", () => pickAddress(null, at));
      doubt.append(link);
    }
    cards.push(doubt);
  }
  if (each.assumptions?.length)
    cards.push(card("", ...each.assumptions.map((words) => remark("assumed", "muted", words))));
  fill(byId("findings"), cards);
}
