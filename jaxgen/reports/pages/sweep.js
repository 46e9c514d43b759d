const links = [...document.querySelectorAll("figure svg a")], rows = [...document.querySelectorAll(".results tbody tr")];
let clicked = null;

// A row and its curves. A setting brings its trials, and a trial its setting.
function pick(row) {
  const family = data.members.map((trials, setting) => [`row-${setting}`, ...trials.map((trial) => `trial-${trial}`)])
    .find((ids) => ids.includes(row?.id)) ?? [];
  const picked = new Set(row?.id === family[0] ? family : [family[0], row.id]);
  for (const each of rows) each.classList.toggle("picked", picked.has(each.id));
  for (const link of links) link.classList.toggle("picked", picked.has(rowOf(link).id));
}

function connect(part, row) {
  part.onmouseenter = part.onfocus = () => pick(row);
  part.onmouseleave = part.onblur = () => pick(clicked);
  part.onclick = (event) => {
    event.preventDefault();
    pick((clicked = clicked === row ? null : row));
    row.scrollIntoView({ block: "nearest" });
  };
}

for (const row of rows) connect(fill(row, { tabindex: 0 }, []), row);
for (const link of links) {
  connect(link, rowOf(link));
  const curve = link.querySelector("path");
  if (curve?.style.fill === "none") link.append(fill(curve.cloneNode(), { class: "target" }, [])); // A thin line is hard to point at.
}
