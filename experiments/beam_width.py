"""Beam widths from 1 to 500 under each objective."""

from collections.abc import Mapping, Sequence
from typing import Any

from experiments.decoding_studies import Effect, Study, effects_table
from jaxgen.ablation.comparison import Ablation
from jaxgen.reports.plots import Chart, Point, Series, series_of
from jaxgen.reports.table import Column, ResultTable

NARROW = 1, 5, 10
# The first two share each search, and width 500 takes most of the study's time.
WIDE = {"raw": (100, 500), "length-normalised": (100, 500), "squared surprisal": (100,)}
TUNING_LINES = 400

# With the unused terms at zero, the last two objectives are one compiled program.
_TERMS = {"length_penalty": "gnmt", "alpha": 0, "word_reward": 0, "coverage": 0}
TUNED = {
    "squared surprisal": ({"alpha": 0}, "squared_surprisal", [0.2, 0.5, 1, 2, 5]),
    "word reward": (_TERMS, "word_reward", [0.2, 0.4, 0.6, 0.8]),
    "GNMT penalty, coverage": (_TERMS | {"alpha": 1}, "coverage", [0.02, 0.05, 0.1, 0.2]),
}
# Meister, Vieira and Cotterell 2020, WMT14 English to French.
PUBLISHED = {
    "raw": {5: 36.42, 10: 36.30, 100: 32.83, 500: 14.66},
    "length-normalised": {5: 36.02, 10: 35.94, 100: 35.80, 500: 35.11},
    "squared surprisal": {5: 36.92, 10: 36.42, 100: 36.13, 500: 35.96},
}
Objectives = Mapping[str, Mapping[str, Any]]


def tune(study: Study) -> Objectives:
    """Each term gets the weight that is best at width 10 on validation sentences."""
    blocks = [fixed | {"width": 10, key: values} for fixed, key, values in TUNED.values()]
    rows = iter(study.ablate({"beam": blocks}, TUNING_LINES, "validation").table.rows)
    objectives = {"raw": {"alpha": 0}, "length-normalised": {"alpha": 1}}
    for name, (fixed, key, values) in TUNED.items():
        best = max((next(rows) for _ in values), key=lambda row: row["bleu"])
        objectives[name] = fixed | {key: best[key]}
    return objectives


def by_width(series: Sequence[Series], format: str) -> str:
    """A row for each objective and a column for each width."""
    columns = [Column(str(point.x), f"width {point.x}", format) for point in series[0].points]
    rows = [{"name": name} | {str(p.x): p.y for p in points} for name, points, _ in series]
    for row, (_, points, _) in zip(rows, series, strict=True):
        for x, _, interval, *_ in points:
            row[f"{x}_low"], row[f"{x}_high"] = interval or (None, None)
    return ResultTable([Column("name", "Objective"), *columns], rows).markdown()


def effect(ablation: Ablation, *ends: tuple[str, int]) -> Effect:
    rows = zip(ablation.table.rows, ablation.settings, strict=True)
    labels = {(row["name"], row["width"]): setting.label for row, setting in rows}
    name = " to ".join(f"{objective} at {width}" for objective, width in ends)
    before, after = (PUBLISHED[objective][width] for objective, width in ends)
    return Effect(name, ablation, labels[ends[0]], labels[ends[1]], (before, after))


def main() -> None:
    study = Study(__file__, __doc__)
    objectives = tune(study)
    blocks = {
        name: {"width": NARROW + WIDE.get(name, ()), **objective}
        for name, objective in objectives.items()
    }
    ablation = study.ablate({"beam": list(blocks.values())})
    names = [name for name, block in blocks.items() for _ in block["width"]]
    for row, name in zip(ablation.table.rows, names, strict=True):
        row["name"] = name

    def lines(key: str) -> list[Series]:
        return series_of(ablation.table, "width", key, ["name"])

    drawn = [
        Series(name, [Point(point.x, point.y) for point in points])
        for name, points, _ in lines("bleu")
        if name in PUBLISHED
    ]
    published = [
        Series(name, [Point(*point) for point in points.items()])
        for name, points in PUBLISHED.items()
    ]
    weights = "\n".join(
        f"- `{key}={objectives[name][key]}`, from {', '.join(map(str, values))}"
        for name, (_, key, values) in TUNED.items()
    )
    effects = [
        effect(ablation, ("raw", 5), ("raw", 500)),
        effect(ablation, ("length-normalised", 5), ("length-normalised", 500)),
        effect(ablation, ("raw", 500), ("length-normalised", 500)),
        effect(ablation, ("raw", 100), ("squared surprisal", 100)),
        effect(ablation, ("length-normalised", 5), ("squared surprisal", 5)),
    ]
    empty = max(row["empty"] for row in ablation.table.rows)
    count = f"{len(ablation.test.real):,} sentences"
    study.publish(
        "Beam width under each objective",
        [Chart("beam width", "BLEU", drawn, f"Multi30k, {count}")],
        "The GNMT penalty has `alpha=1`. The other weights were chosen at width 10, on "
        f"{min(TUNING_LINES, study.lines)} validation sentences:",
        weights,
        "## Do the published effects appear?",
        "The published figures are Meister, Vieira and Cotterell's (2020), on WMT14 English to "
        "French.",
        effects_table(effects),
        f"## BLEU on {count}",
        "To save time, the blank cells were not searched.",
        by_width(lines("bleu"), ".2f"),
        "## Published BLEU",
        by_width(published, ".2f"),
        "## Length ratio",
        by_width(lines("length_ratio"), ".3f"),
        f"The highest share of empty outputs is {empty:.1%}.",
    )


if __name__ == "__main__":
    main()
