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

// Each point of a chart links to its row, and takes that row's name as a tooltip.
for (const link of document.querySelectorAll("figure a")) {
  const tooltip = document.createElementNS(link.namespaceURI, "title");
  link.prepend(fill(tooltip, {}, [byId(link.href.baseVal.slice(1))?.title ?? ""]));
  link.removeAttribute("target");
}
