const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data")?.textContent ?? "null");

// Children are nodes or text, and never markup.
function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}
const element = (tag, attributes, ...children) =>
  fill(document.createElement(tag), attributes, children);
const fixed = (number, digits = 2) => number?.toFixed(digits).replace("-", "−") ?? "none";

for (const button of document.querySelectorAll(".results th button")) {
  button.onclick = () => {
    const heading = button.parentNode, body = heading.closest("table").tBodies[0];
    const sign = heading.ariaSort === "descending" ? 1 : -1;
    for (const other of heading.parentNode.cells) other.ariaSort = null;
    heading.ariaSort = sign > 0 ? "ascending" : "descending";
    const value = (row) => row.cells[heading.cellIndex].dataset.value;
    const order = (a, b) => (!a || !b ? !a - !b : sign * (a - b || a.localeCompare(b)));
    body.append(...[...body.rows].sort((a, b) => order(value(a), value(b))));
  };
}

// The columns that name the rows stay in sight, as far as they leave room for the figures.
for (const table of document.querySelectorAll(".results")) {
  new ResizeObserver(() => {
    const headings = [...table.tHead.rows[0].cells];
    const widths = headings.map((heading) => heading.getBoundingClientRect().width);
    let left = 0, isPinned = true;
    headings.forEach((heading, index) => {
      isPinned &&= heading.matches(".name") && left + widths[index] < 0.65 * table.parentNode.clientWidth;
      for (const { cells } of table.rows) {
        cells[index].classList.toggle("pinned", isPinned);
        cells[index].style.left = isPinned ? `${left}px` : "";
      }
      left += widths[index];
    });
  }).observe(table.parentNode);
}

// Each point or curve of a chart links to its row. Its tooltip has that row's name, and its own figures.
const rowOf = (link) => byId(link.href.baseVal.slice(1));
for (const figure of document.querySelectorAll("figure")) {
  const tips = JSON.parse(figure.dataset.tips);
  for (const link of figure.querySelectorAll("svg a")) {
    const tip = [rowOf(link).title, tips[link.href.baseVal]].filter(Boolean).join(": ");
    link.prepend(fill(document.createElementNS(link.namespaceURI, "title"), {}, [tip]));
    link.removeAttribute("target");
  }
}

// A browser would restore the controls on Back, but not what they show. So they have
// autocomplete="off", and the page keeps its own state.
function remember(state) {
  try { history.replaceState(state, ""); } catch { /* Safari limits how often. */ }
}
