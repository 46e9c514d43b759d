"""The beam rules of other tools, on one model."""

from experiments.decoding_studies import Study, named
from jaxgen.ablation.measures import SIGNIFICANT
from jaxgen.reports.plots import Chart, series_of

RULES = {
    "default": {"rule": "default"},
    "shrinking": {"rule": "shrinking"},
    "T5X": {"rule": "t5x"},
    "transformers": {"rule": "transformers"},
    "fairseq": {"rule": "fairseq"},
    "CTranslate2": {"rule": "ctranslate2"},
}
SHOWN = ["bleu", "bleu_p_holm", "changed", "mean_log_prob", "length_ratio", "model_calls"]


def main() -> None:
    study = Study(__file__, __doc__)
    table = named(study.ablate({"beam": list(RULES.values())}), list(RULES), SHOWN)
    _, *others = table.rows
    differing = [row["name"] for row in others if row["bleu_p_holm"] < SIGNIFICANT]
    scores = [row["bleu"] for row in table.rows]
    study.publish(
        "Other tools' beam rules on one model",
        [
            Chart("", "BLEU", series_of(table, "name", "bleu")),
            Chart("", "model calls a line", series_of(table, "name", "model_calls")),
        ],
        "## All 1,000 sentences, at width 5",
        "Each rule has its tool's default length penalty and minimum length. p and `changed` are "
        "against the\ndefault rule. No published figures are set beside these.",
        table.markdown(),
        f"The rules span {max(scores) - min(scores):.2f} BLEU, and change up to "
        f"{max(row['changed'] for row in others):.1%} of the outputs.\n"
        f"Different from the default by more than chance: {', '.join(differing) or 'none'}.",
    )


if __name__ == "__main__":
    main()
