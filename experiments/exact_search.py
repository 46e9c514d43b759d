"""Greedy, beam and exact search, all after the most probable output."""

from experiments.decoding_studies import T5, Effect, Study, effects_table, named, wrap
from jaxgen.reports.plots import Chart, Point, Series, series_of
from jaxgen.reports.table import Column, ResultTable

LINES, T5_BUDGET = 200, 500
SEARCHES = {
    "greedy": ("greedy", {}),
    "beam, width 10": ("beam", {"width": 10, "alpha": 0}),
    "hill-climbing": ("hill-climb", {"alpha": 0}),
    "exact": ("astar", {"alpha": 0}),
}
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
    study = Study(__file__, __doc__, T5, LINES)
    searches, limits = dict(SEARCHES), ""
    if study.is_t5:  # Each call of the model costs too much for a long search.
        del searches["hill-climbing"]
        searches["exact"] = "astar", {"alpha": 0, "budget": T5_BUDGET}
        limits = f" It gives up on a proof after {T5_BUDGET} prefixes."
    ablation = study.ablate(dict(searches.values()))
    table = named(ablation, list(searches), SHOWN)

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
        "Greedy, beam and exact search",
        [chart("bleu", "BLEU", 1), chart("search_errors", "search errors, %", 100)],
        f"## The first {study.lines:,} sentences",
        wrap(
            "The objective is the raw log-probability, and p is against greedy search. Exact "
            f"search (A*) starts from the better of greedy search and a beam of 5.{limits} Unless "
            "every sentence is certified, its row is the best that it found, and the shares of "
            "search errors are lower bounds."
        ),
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
