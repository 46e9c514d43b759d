"""Kupiec's features one by one, on held-out papers: each alone, and each left out."""

from experiments.extractive_corpora import PAPER_SENTENCES, papers, publish, run, table
from jaxgen.extractive import Kupiec
from jaxgen.extractive.features import VALUES


def main() -> None:
    split = papers()
    labelled, test = [case.labelled() for case in split["train"]], split["test"]

    def with_features(features: list[str]) -> list[str]:
        return run(test, "kupiec", Kupiec.train(labelled, features), n=PAPER_SENTENCES)

    alone = {f"only {name}": with_features([name]) for name in VALUES}
    without = {
        f"without {name}": with_features([other for other in VALUES if other != name])
        for name in VALUES
    }
    publish(
        __file__,
        "Kupiec's features, one by one",
        f"ScisummNet: {len(labelled)} training papers, {len(test)} test papers, "
        f"n = {PAPER_SENTENCES}.",
        "## Each alone\n\nEarlier sentences win ties, so an idle feature gives lead.",
        table(test, {"lead": run(test, "lead", n=PAPER_SENTENCES)} | alone),
        "## Each left out",
        table(test, {"all features": with_features(list(VALUES))} | without),
    )


if __name__ == "__main__":
    main()
