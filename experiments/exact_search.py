"""Greedy, beam, hill-climbing and exact search, all after the most probable output."""

from experiments.decoding_studies import Effect, Study, effects_table, named
from jaxgen.reports.plots import Chart, Point, Series, series_of
from jaxgen.reports.table import Column, ResultTable

LINES = 200
GRID = {
    "greedy": None,
    "beam": {"width": 10, "alpha": 0},
    "hill-climb": {"alpha": 0},
    "astar": {"alpha": 0},
}
NAMES = ["greedy", "beam, width 10", "hill-climbing", "exact"]
SHOWN = [
    "bleu", "bleu_p_holm", "mean_log_prob", "length_ratio", "empty",
    "search_errors", "lucky_errors", "model_errors", "certified", "model_calls",
]  # fmt: skip
PUBLISHED = ResultTable(
    [
        Column("name", "Search"),
        Column("bleu", "BLEU", ".1f"),
        Column("search_errors", "search errors", ".1%"),
        Column("empty", "empty", ".1%"),
    ],
    [
        {"name": "greedy", "bleu": 29.3, "search_errors": 0.736},
        {"name": "beam, width 10", "bleu": 30.3, "search_errors": 0.577},
        {"name": "exact", "bleu": 2.1, "search_errors": 0.0, "empty": 0.518},
    ],
)


def main() -> None:
    study = Study(__file__, __doc__)
    ablation = study.ablate(GRID, LINES)
    table = named(ablation, NAMES, SHOWN)

    def chart(key: str, label: str, scale: float) -> Chart:
        def points(source: ResultTable) -> list[Point]:
            (series,) = series_of(source, "name", key)
            return [point._replace(y=scale * point.y) for point in series.points]

        return Chart(
            "", label, [Series("here", points(table)), Series("published", points(PUBLISHED))]
        )

    greedy, beam, exact = (row["bleu"] for row in PUBLISHED.rows)
    effects = [
        Effect("greedy to width 10", ablation, "greedy", "beam", (greedy, beam)),
        Effect("width 10 to exact", ablation, "beam", "astar", (beam, exact)),
    ]
    study.publish(
        "Greedy, beam, hill-climbing and exact search",
        [chart("bleu", "BLEU", 1), chart("search_errors", "search errors, %", 100)],
        f"## The first {LINES} sentences",
        "The objective is the raw log-probability, and p is against greedy search. Hill-climbing "
        "and exact search (A*)\nstart from the better of greedy search and a beam of 5.",
        table.markdown(),
        "## Published",
        "Stahlberg and Byrne (2019), on WMT15 English to German. The figures are second-hand.",
        PUBLISHED.markdown(),
        "## Do the published effects appear?",
        effects_table(effects),
        f"Exact search's output is empty on {table.rows[-1]['empty']:.1%} of the sentences, "
        f"against the published {PUBLISHED.rows[-1]['empty']:.1%}.\n"
        f"Its length ratio is {table.rows[-1]['length_ratio']:.2f}.",
    )


if __name__ == "__main__":
    main()
