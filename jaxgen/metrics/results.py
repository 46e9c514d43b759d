"""What `evaluate` returns, and how it is shown."""

from collections.abc import Iterable, Sequence
from typing import Any

from jaxgen.reports.table import Column, ResultTable, aligned, metric_title, printable

Entry = dict[str, Any]


class Results(list[dict[str, Entry]]):
    """For each system and metric name: `score`, `low`, `high`, `signature`, `higher_is_better`,
    `decimals`, `resamples` and the metric's details. From the second system on, also `test`,
    `p_value` and `p_holm` against the first. `by_length` holds these for each group of lengths."""

    def __init__(self, systems: Iterable[dict[str, Entry]], names: Sequence[str]) -> None:
        super().__init__(systems)
        self.names = names

    @property
    def table(self) -> ResultTable:
        """A row for each system, and for each group of source lengths."""
        rows: dict[tuple[int, int], Entry] = {}
        for system, (name, result) in enumerate(zip(self.names, self, strict=True)):
            for metric, entry in result.items():
                for group, (lengths, part) in enumerate(_parts(entry)):
                    row = rows.setdefault((group, system), {"system": name} | lengths)
                    row[metric] = part["score"]
                    row |= {f"{metric}_{key}": part[key] for key in _BESIDE if key in part}
        columns = [Column("system", "system")]
        if "sources" in rows[0, 0]:
            columns += [Column("sources", "sources"), Column("segments", "segments", ",")]
        for metric, entry in self[0].items():
            form = f".{entry['decimals']}f"
            columns.append(Column(metric, metric_title(metric), form, entry["signature"]))
            if len(self) > 1:
                columns.append(Column(f"{metric}_p_holm", "p", ".3f", "Holm's, against the first."))
        return ResultTable(columns, [rows[place] for place in sorted(rows)])

    def to_pandas(self) -> Any:
        return self.table.to_pandas()

    def _repr_html_(self) -> str:
        return self.table._repr_html_()

    def __str__(self) -> str:
        return format_results(self, self.names)


_BESIDE = "low", "high", "p_value", "p_holm", "corpus"


def _parts(entry: Entry) -> list[tuple[Entry, Entry]]:
    """The whole test set and each group of lengths: what names it, and its scores."""
    groups = entry.get("by_length", {})
    named = [
        ({"sources": name, "segments": part["segments"]}, part) for name, part in groups.items()
    ]
    count = sum(part["segments"] for part in groups.values())
    return [({"sources": "all", "segments": count} if groups else {}, entry), *named]


def format_results(results: Sequence[dict[str, Entry]], names: Sequence[str]) -> str:
    """A table for each metric, with a row for each system."""
    parts = [_table(metric, [result[metric] for result in results], names) for metric in results[0]]
    if "test" in (last := next(iter(results[-1].values()))):
        parts.append(f"p: two-sided paired {last['test']} test, {last['resamples']:,} resamples.")
    return "\n\n".join(parts)


def _table(name: str, entries: list[Entry], systems: Sequence[str]) -> str:
    last = entries[-1]
    number = f"{{:.{last['decimals']}f}}".format
    lines = [line for group in zip(*map(_parts, entries), strict=True) for line in group]
    parts = [part for _, part in lines]
    columns = {key: [str(names[key]) for names, _ in lines] for key in lines[0][0]}
    columns["score"] = [number(part["score"]) for part in parts]
    columns["95% interval"] = [f"{number(part['low'])} to {number(part['high'])}" for part in parts]
    for heading, key in [("p", "p_value"), ("Holm p", "p_holm")][: len(entries) - 1]:
        columns[heading] = [f"{part[key]:.3g}" if key in part else "baseline" for part in parts]
    if "corpus" in last:
        columns["whole corpus"] = [number(entry["corpus"]) for entry in entries]
    if name == "classroom-bleu":
        columns["precisions"] = [
            " ".join(map("{}/{}".format, entry["matches"], entry["ngrams"])) for entry in entries
        ]
        columns["penalty"] = [f"{entry['brevity_penalty']:.3f}" for entry in entries]
    for cells in columns.values():  # Details are of the whole test set alone.
        cells += [""] * (len(lines) - len(cells))
    shown = [aligned([heading, *cells], to_right=True) for heading, cells in columns.items()]
    shown.append(["system", *[printable(name) for name in systems] * (len(lines) // len(entries))])
    direction = "" if last["higher_is_better"] else ", lower is better"
    rows = ["  " + "  ".join(cells) for cells in zip(*shown, strict=True)]
    return "\n".join([f"{name}{direction}: {last['signature']}", *rows])
