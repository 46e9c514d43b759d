"""Sampling and minimum Bayes risk decoding against beam search."""

from experiments.decoding_studies import Study, named
from jaxgen.ablation.measures import SIGNIFICANT
from jaxgen.reports.plots import Chart, series_of

LINES = 300
SEARCHES = {
    "beam, width 5": ("beam", {}),
    "sampling": ("sample", {}),
    "sampling, top-p 0.9": ("sample", {"top_p": 0.9}),
    "sampling, top-p 0.5": ("sample", {"top_p": 0.5}),
    "sampling, epsilon 0.02": ("sample", {"epsilon": 0.02}),
    "sampling, temperature 0.5": ("sample", {"temperature": 0.5}),
    "MBR, 8 samples": ("mbr", {"samples": 8, "epsilon": 0.02}),
    "MBR, 64 samples": ("mbr", {"samples": 64, "epsilon": 0.02}),
    "MBR, 64 samples, no cut": ("mbr", {"samples": 64, "epsilon": 0}),
}
SHOWN = [
    "bleu", "bleu_p_holm", "chrf", "chrf_p_holm", "mean_log_prob", "length_ratio", "model_calls",
]  # fmt: skip


def main() -> None:
    study = Study(__file__, __doc__)
    grid: dict[str, list] = {}
    for decoder, settings in SEARCHES.values():
        grid.setdefault(decoder, []).append(settings)
    table = named(study.ablate(grid, LINES), list(SEARCHES), SHOWN)
    beam, *others = table.rows

    def finding(key: str, title: str) -> str:
        significant = [row for row in others if row[f"{key}_p_holm"] < SIGNIFICANT]
        better = [row["name"] for row in significant if row[key] > beam[key]]
        level = [row["name"] for row in others if row not in significant]
        return (
            f"- **{title}.** Better than the beam: {'; '.join(better) or 'none'}. "
            f"Within chance of it: {'; '.join(level) or 'none'}. The rest are worse."
        )

    titles = {"bleu": "BLEU", "chrf": "chrF"}
    study.publish(
        "Sampling and MBR against beam search",
        [
            Chart("model calls a line", title, series_of(table, "model_calls", key, ["name"]))
            for key, title in titles.items()
        ],
        f"## The first {LINES} sentences",
        "One seed, and p is against the beam. MBR's utility is chrF, and its samples are drawn "
        "with epsilon 0.02\nunless the row says otherwise. No published figures are set beside "
        "these.",
        table.markdown(),
        "\n".join(finding(*metric) for metric in titles.items()),
    )


if __name__ == "__main__":
    main()
