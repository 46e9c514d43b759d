const PAGE = 10, MOST_WORD_PAIRS = 4e6;
const MENUS = ["a", "b", "metric", "side"];
let shown = PAGE;

// Both texts as nodes, with the words outside a longest common subsequence marked.
function marked(first, second) {
  const [a, b] = [first, second].map((text) => text.match(/[\p{sc=Han}\p{P}]|[^\s\p{sc=Han}\p{P}]+|\s+/gu) ?? []);
  if (a.length * b.length > MOST_WORD_PAIRS) return [[first], [second]];
  const common = Array.from({ length: a.length + 1 }, () => new Uint32Array(b.length + 1));
  const worth = (word) => (word.trim() ? 4 : 1);
  for (let i = a.length - 1; i >= 0; i--)
    for (let j = b.length - 1; j >= 0; j--)
      common[i][j] = a[i] === b[j] ? common[i + 1][j + 1] + worth(a[i]) : Math.max(common[i + 1][j], common[i][j + 1]);
  const left = [], right = [];
  for (let i = 0, j = 0; i < a.length || j < b.length; ) {
    if (a[i] === b[j]) left.push(a[i++]), right.push(b[j++]);
    else if (j === b.length || (i < a.length && common[i + 1][j] >= common[i][j + 1])) left.push(element("mark", {}, a[i++]));
    else right.push(element("mark", {}, b[j++]));
  }
  return [left, right];
}

function entry(name, nodes, figures = "", style = "") {
  const text = element("span", { dir: "auto" }, ...(nodes.length ? nodes : [element("i", { class: "soft" }, "empty")]));
  return [element("dt", {}, name), element("dd", { class: style }, text, element("span", { class: "soft number" }, figures))];
}

function card({ line, a, b, gain }, metric) {
  const [left, right] = marked(a.text, b.text);
  const figures = (output) => `${data.metrics[metric].title} ${fixed(output.scores[metric])} · log-prob ${fixed(output.logProb)}`;
  const verdict = gain ? `${gain > 0 ? "B" : "A"} is better by ${fixed(Math.abs(gain))}` : "equal scores";
  return element("div", { class: "card line" },
    element("span", { class: "eyebrow" }, `Line ${line.number} `), element("span", { class: "tag" }, verdict),
    element("dl", {},
      ...entry("Source", [line.source]),
      ...line.references.slice(0, 4).flatMap((text) => entry("Reference", [text])),
      ...entry("A", left, figures(a), "a"),
      ...entry("B", right, figures(b), "b")));
}

function compare() {
  const [first, second, metric, side] = MENUS.map((id) => Number(byId(id).value));
  const differing = data.lines.flatMap((line) => {
    const a = line.outputs[line.choices[first]], b = line.outputs[line.choices[second]];
    const gain = data.metrics[metric].sign * (b.scores[metric] - a.scores[metric]);
    return a.text === b.text ? [] : [{ line, a, b, gain }];
  });
  const wins = (sign) => differing.filter(({ gain }) => gain * sign > 0);
  const chosen = (side ? wins(side) : differing).sort((x, y) => Math.abs(y.gain) - Math.abs(x.gain));
  const among = data.leftOut ? `the ${data.lines.length} lines that vary most, which are all that this page holds` : `${data.total} lines`;
  byId("tally").textContent = `Outputs differ on ${differing.length} of ${among}. ` +
    `A is better on ${wins(-1).length}, and B on ${wins(1).length}.`;
  byId("lines").replaceChildren(...chosen.slice(0, shown).map((each) => card(each, metric)));
  byId("more").hidden = chosen.length <= shown;
}

function offer(id, names, selected) {
  byId(id).append(...names.map((name, index) => new Option(name, index, false, index === selected)));
}

offer("a", data.labels, data.pair[0]);
offer("b", data.labels, data.pair[1]);
offer("metric", data.metrics.map((metric) => metric.title), 0);
const choices = () => Object.fromEntries(MENUS.map((id) => [id, byId(id).selectedIndex]));
for (const id of MENUS) {
  const menu = byId(id), chosen = history.state?.[id];
  if (menu.options[chosen]) menu.selectedIndex = chosen;
  menu.onchange = () => ((shown = PAGE), remember(choices()), compare());
}
onhashchange = () => remember(choices());
byId("more").onclick = () => ((shown += 2 * PAGE), compare());
compare();
