const ROW = 29, HEIGHT = 22, GAP = 30, TOP = 32, CELL = 24, LONGEST_PREFIX = 14, MOST_FINISHED = 200;
const { steps, reference } = data;
let current = steps.length, followed = [], timer = null;

const shape = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const ruler = Object.assign(document.createElement("canvas").getContext("2d"), {
  font: `12.5px ${getComputedStyle(document.body).fontFamily}`,
});
const widest = (texts) => Math.max(12, ...texts.map((text) => ruler.measureText(text).width));
const label = (attributes, piece) => shape("text", attributes,
  ...piece.split(/(▁)/).map((part) => (part === "▁" ? shape("tspan", { class: "space" }, part) : part)));
const pathTo = (node) => (node ? [...pathTo(node.from), node] : []);

// Join each candidate to its parent, and mark those on the way to the output or the reference.
steps.forEach((nodes, index) => {
  for (const node of nodes) {
    node.step = index + 1;
    node.from = steps[index - 1]?.find((other) => other.rank === node.parent);
    node.isReference = reference?.ranks[index] === node.rank;
    node.isOutput = (node.from?.isOutput ?? true) && node.token === data.output.tokens[index];
  }
});

// A reference that was not even a candidate gets a node of its own, below the step's others.
const reached = reference?.ranks.length;
const lastSeen = steps[reached - 1]?.find((node) => node.isReference);
if (reference?.pieces[reached] !== undefined && steps[reached] && (lastSeen?.fate ?? "kept") === "kept") {
  steps[reached].push({
    step: reached + 1, rank: (steps[reached].at(-1)?.rank ?? -1) + 1, from: lastSeen, fate: "lost", isReference: true,
    piece: reference.pieces[reached], logProb: reference.logProbs[reached], total: reference.logProbs[reached],
  });
}

function drawTree() {
  const rows = 1 + Math.max(...steps.map((nodes) => nodes.at(-1)?.rank ?? 0));
  const root = { x: 12, width: 44, y: TOP, piece: "start", fate: "kept" };
  const box = (node, style) => shape("g", { class: `node ${style}` },
    shape("rect", { x: node.x, y: node.y, width: node.width, height: HEIGHT, rx: 6 }),
    label({ x: node.x + node.width / 2, y: node.y + HEIGHT / 2 }, node.piece));
  let x = root.x + root.width + GAP;
  const columns = steps.map((nodes, index) => {
    const width = widest(nodes.map((node) => node.piece)) + 16;
    const column = shape("g", { class: "column" }, shape("text", { class: "count", x: x + width / 2, y: 19 }, index + 1));
    for (const node of nodes.toReversed()) {
      Object.assign(node, { x, width, y: TOP + node.rank * ROW });
      const from = node.from ?? root, bend = x - GAP / 2, [y0, y1] = [from.y + HEIGHT / 2, node.y + HEIGHT / 2];
      const style = node.fate + (node.isReference ? " reference" : "");
      node.edge = shape("path", { class: `edge ${style}`, d: `M${x - GAP} ${y0}C${bend} ${y0} ${bend} ${y1} ${x} ${y1}` });
      node.box = box(node, style);
      node.box.append(shape("title", {}, `total ${fixed(node.total, 3)}`));
      node.box.onclick = () => follow(node);
      column.append(node.edge, node.box);
    }
    Object.assign(nodes, { column, x, width });
    x += width + GAP;
    return column;
  });
  const height = TOP + rows * ROW + 6;
  const now = shape("rect", { id: "now", class: "now", height });
  byId("tree").append(shape("svg", { width: x - GAP + 16, height }, now, box(root, "kept"), ...columns));
}

const wordsOf = (node) => pathTo(node).map((each) => each.piece.replaceAll("▁", " ").replace("⏎", " ⏎"));
const fateOf = (node) => (node.fate === "lost" ? "fell off" : node.fate);

function textOf(node, most = Infinity) {
  const pieces = wordsOf(node);
  const before = (pieces.length > most ? "…" : "") + pieces.slice(-most, -1).join("");
  return element("td", { dir: "auto" }, before, element("strong", {}, pieces.at(-1)));
}

// Scrolls the card that holds this part, and not the page.
function reveal(part) {
  const card = part.closest(".scroll"), outer = card.getBoundingClientRect(), inner = part.getBoundingClientRect();
  card.scrollTop += Math.min(inner.top - outer.top - 40, Math.max(0, inner.bottom - outer.bottom + 40));
}

function listRow(node, ...cells) {
  const style = [followed.includes(node) && "followed", node.isReference && "reference"].filter(Boolean).join(" ");
  const row = element("tr", { class: style, "data-rank": node.rank },
    ...cells.map((cell) => (cell instanceof Node ? cell : element("td", { class: "number" }, cell))));
  row.onclick = () => follow(node);
  return row;
}

function show(step) {
  current = Math.min(Math.max(step, 1), steps.length);
  const nodes = steps[current - 1];
  steps.forEach(({ column }, index) => column.classList.toggle("future", index >= current));
  fill(byId("now"), { x: nodes.x - 8, width: nodes.width + 16 }, []);
  const tree = byId("tree");
  tree.scrollLeft = Math.min(Math.max(tree.scrollLeft, nodes.x + nodes.width + 140 - tree.clientWidth), nodes.x - 140);
  byId("step").value = current;
  byId("position").textContent = `Step ${current} of ${steps.length}`;
  byId("previous").disabled = current === 1;
  byId("next").disabled = current === steps.length;

  byId("candidates-title").textContent = `Candidates at step ${current}`;
  byId("candidates").replaceChildren(...nodes.map((node) => listRow(node,
    node.fate === "lost" ? "" : node.rank + 1, textOf(node, LONGEST_PREFIX),
    fixed(node.logProb - (node.from?.logProb ?? 0), 3), fixed(node.total, 3),
    element("td", {}, element("span", { class: `chip ${node.fate}` }, fateOf(node))))));
  const finished = steps.slice(0, current).flat().filter((node) => node.fate === "finished");
  const rows = finished.sort((a, b) => b.score - a.score).slice(0, MOST_FINISHED)
    .map((node) => listRow(node, node.step, textOf(node), fixed(node.logProb, 3), fixed(node.score, 3)));
  const none = element("tr", {}, element("td", { colspan: 4, class: "soft" }, "None yet."));
  byId("finished").replaceChildren(...(rows.length ? rows : [none]));

  const cursor = followed[current - 1];
  tree.querySelector(".cursor")?.classList.remove("cursor");
  byId("cursor").textContent = cursor ? `${wordsOf(cursor).join("")} (${fateOf(cursor)}, total ${fixed(cursor.total, 3)})` : "";
  if (cursor) {
    cursor.box.classList.add("cursor");
    reveal(cursor.box);
    reveal(byId("candidates").querySelector(".followed"));
  }
  remember({ step: current, end: [followed.length, followed.at(-1)?.rank] });
}

function follow(node) {
  const mark = (on) => followed.forEach((each) => [each.box, each.edge].forEach((part) => part.classList.toggle("followed", on)));
  mark(false);
  followed = pathTo(node);
  mark(true);
  show(node?.step ?? current);
}

function play(on) {
  clearInterval(timer);
  if (on && current === steps.length) show(1);
  timer = on ? setInterval(() => (show(current + 1), current === steps.length && play(false)), 700) : null;
  byId("play").textContent = on ? "Pause" : "Play";
}

// Four parts, so that the labels stay in sight as the cells scroll.
function drawAttention() {
  const { output: { pieces }, attention: weights, source } = data;
  const left = Math.min(widest(pieces), 140) + 20, top = Math.min(widest(source), 140) + 20;
  const width = source.length * CELL, height = pieces.length * CELL;
  const cells = shape("svg", { class: "cells", width, height });
  for (const [row, column, weight] of weights) {
    const place = { x: column * CELL, y: row * CELL, width: CELL - 1, height: CELL - 1, rx: 3 };
    cells.append(shape("rect", { class: "cell", ...place, opacity: weight },
      shape("title", {}, `${pieces[row]} ← ${source[column]}: ${weight}`)));
  }
  byId("attention").append(
    element("div", { class: "edge-labels top left" }),
    shape("svg", { class: "edge-labels top", width, height: top }, ...source.map((piece, column) =>
      label({ transform: `translate(${(column + 0.5) * CELL} ${top - 8}) rotate(-90)` }, piece))),
    shape("svg", { class: "edge-labels left", width: left, height }, ...pieces.map((piece, row) =>
      label({ x: left - 8, y: (row + 0.5) * CELL, "text-anchor": "end" }, piece))),
    cells);
}

// Where a key leads in the tree. Past the followed path's end, → takes the best extension.
function nodeFor(key) {
  const nodes = steps[current - 1], cursor = followed[current - 1], place = nodes.indexOf(cursor);
  if (key === "ArrowRight" && current === followed.length) return steps[current]?.find((node) => node.from === cursor);
  return { ArrowUp: nodes[Math.max(place - 1, 0)], ArrowDown: nodes[place + 1] ?? cursor }[key];
}

function showReference() {
  play(false);
  const step = Number(byId("to-reference").dataset.step);
  const node = steps.slice(0, step).flat().findLast((each) => each.isReference);
  byId("tree").scrollLeft = 0; // The steps before it then fill the card.
  follow(node);
  show(step);
  byId("tree").previousElementSibling.scrollIntoView();
  byId("tree").focus({ preventScroll: true });
}

const jump = (step) => (play(false), show(step));
byId("previous").onclick = () => jump(current - 1);
byId("next").onclick = () => jump(current + 1);
byId("play").onclick = () => play(!timer);
byId("step").oninput = (event) => jump(Number(event.target.value));
document.onkeydown = (event) => {
  if (event.altKey || event.metaKey || event.target.matches("input, select, #attention")) return;
  const node = event.target === byId("tree") && nodeFor(event.key);
  const move = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (!node && !move) return;
  event.preventDefault();
  play(false);
  node ? follow(node) : show(current + move);
};
if (reference) byId("to-reference").onclick = showReference;
if (data.attention.length) drawAttention();
drawTree();
const { step, end } = history.state ?? {};
follow(steps[end?.[0] - 1]?.find((node) => node.rank === end[1]) ?? steps.flat().findLast((node) => node.isOutput));
if (step) show(step);
