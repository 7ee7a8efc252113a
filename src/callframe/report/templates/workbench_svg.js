"use strict";
// Saves what a view shows now as plain SVG: its boxes, borders, paths and text, where the browser put them.

const SVG = "http://www.w3.org/2000/svg";
const SVG_MARGIN = 16;

function download(name, type, content) {
  const link = element("a");
  link.download = name;
  link.href = URL.createObjectURL(new Blob([content], { type }));
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

function svgNode(parent, tag, attributes, ...children) {
  const node = document.createElementNS(SVG, tag);
  for (const [name, value] of Object.entries(attributes))
    node.setAttribute(name, typeof value === "number" ? +value.toFixed(2) : value);
  node.append(...children);
  parent?.append(node);
  return node;
}

/** The pieces of a text node, one for each line that it is broken into. */
function textLines(node) {
  const range = node.ownerDocument.createRange();
  const lines = [];
  let at = 0;
  for (const character of node.data) {
    range.setStart(node, at);
    range.setEnd(node, (at += character.length));
    const box = range.getBoundingClientRect();
    if (!box.width) continue;
    if (Math.abs(lines.at(-1)?.box.top - box.top) < 2) lines.at(-1).text += character;
    else lines.push({ box, text: character });
  }
  return lines;
}

function trace(source, target, origin) {
  const style = source.ownerDocument.defaultView.getComputedStyle(source);
  if (style.display === "none" || style.visibility === "hidden") return;
  const { left, top, width, height } = source.getBoundingClientRect();
  const [x, y] = [left - origin.x, top - origin.y];
  const group = style.opacity < 1 ? svgNode(target, "g", { opacity: style.opacity }) : target;
  if (source.getScreenCTM && source.getTotalLength) {
    const { a, b, c, d, e, f } = source.getScreenCTM();
    const copy = group.appendChild(document.importNode(source));
    copy.setAttribute("transform", `matrix(${[a, b, c, d, e - origin.x, f - origin.y]})`);
    for (const name of ["fill", "stroke", "stroke-width", "stroke-dasharray", "vector-effect"])
      copy.setAttribute(name, style.getPropertyValue(name));
    return;
  }
  if (style.backgroundColor !== "rgba(0, 0, 0, 0)")
    svgNode(group, "rect", { x, y, width, height, fill: style.backgroundColor });
  if (style.backgroundImage.startsWith("repeating-")) svgNode(group, "rect", { x, y, width, height, fill: "url(#stripes)" });
  const edges = { Top: [x, y, "h", width], Bottom: [x, y + height, "h", width] };
  Object.assign(edges, { Left: [x, y, "v", height], Right: [x + width, y, "v", height] });
  for (const [side, [fromX, fromY, axis, length]] of Object.entries(edges)) {
    const weight = parseFloat(style[`border${side}Width`]);
    if (!weight) continue;
    // A border lies inside its box, where the next box cannot cover it.
    const inwards = (["Top", "Left"].includes(side) ? weight : -weight) / 2;
    svgNode(group, "path", {
      d: `M${fromX + (axis === "v" ? inwards : 0)} ${fromY + (axis === "h" ? inwards : 0)}${axis}${length}`,
      stroke: style[`border${side}Color`],
      "stroke-width": weight,
      "stroke-dasharray": { dashed: "3 3", dotted: "1 2" }[style[`border${side}Style`]] ?? "none",
    });
  }
  const font = { "font-family": style.fontFamily, "font-size": style.fontSize, "font-weight": style.fontWeight };
  for (const child of source.childNodes) {
    if (child.nodeType === Node.ELEMENT_NODE) trace(child, group, origin);
    else if (child.nodeType === Node.TEXT_NODE)
      for (const { box, text } of textLines(child)) {
        const place = { x: box.left - origin.x, y: box.top - origin.y + 0.8 * box.height };
        svgNode(group, "text", { ...place, ...font, fill: style.color }, text);
      }
  }
}

/** `figures` are pairs of a caption, in lines, and an element. They stand side by side. */
function snapshot(figures) {
  const { backgroundColor, color } = getComputedStyle(byId("source"));
  const title = svgNode(null, "title", {}, figures.map(([caption]) => caption.join(", ")).join("; "));
  const sheet = svgNode(null, "svg", { role: "img" }, title);
  sheet.setAttributeNS("http://www.w3.org/XML/1998/namespace", "xml:space", "preserve");
  svgNode(sheet, "rect", { width: "100%", height: "100%", fill: backgroundColor });
  const tile = { id: "stripes", width: 10, height: 10, patternUnits: "userSpaceOnUse", patternTransform: "rotate(45)" };
  svgNode(svgNode(sheet, "pattern", tile), "rect", { width: 5, height: 10, fill: backgroundColor, opacity: 0.7 });
  const ruler = element("canvas").getContext("2d");
  ruler.font = "13px sans-serif";
  let [right, bottom] = [SVG_MARGIN, 0];
  for (const [caption, source] of figures) {
    const font = { "font-family": "sans-serif", "font-size": 13, fill: color };
    caption.forEach((line, row) => svgNode(sheet, "text", { x: right, y: SVG_MARGIN + 12 + 18 * row, ...font }, line));
    const [box, top] = [source.getBoundingClientRect(), SVG_MARGIN + 18 * caption.length + 8];
    const origin = { x: box.left - source.scrollLeft - right, y: box.top - source.scrollTop - top };
    trace(source, sheet, origin);
    const widths = caption.map((line) => ruler.measureText(line).width);
    right += Math.ceil(Math.max(box.width, source.scrollWidth, ...widths)) + SVG_MARGIN;
    // A pane that scrolls may be taller or shorter than what it holds.
    const last = (source.matches("svg") ? source : (source.lastElementChild ?? source)).getBoundingClientRect();
    bottom = Math.max(bottom, Math.ceil(last.bottom - origin.y) + SVG_MARGIN);
  }
  for (const [name, value] of Object.entries({ width: right, height: bottom, viewBox: `0 0 ${right} ${bottom}` }))
    sheet.setAttribute(name, value);
  return new XMLSerializer().serializeToString(sheet);
}
