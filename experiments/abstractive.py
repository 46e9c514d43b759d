"""Extractive against abstractive summaries of DialogSum's test dialogues."""

import argparse

import jaxgen
from experiments.extractive_corpora import find, publish, read, run, table
from jaxgen.data.lines import read_lines
from jaxgen.extractive import Kupiec

TURNS = 3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", help="a run of the dialogsum preset")
    generator = jaxgen.load(parser.parse_args().run)
    test = read("dialogsum", "dialogsum.test.jsonl")
    kupiec = Kupiec.train(case.labelled() for case in read("dialogsum", "dialogsum.train.jsonl"))
    systems = {
        "`dialogsum` preset": generator.generate(" ".join(c.document.sentences) for c in test),
        "lead": run(test, "lead", n=TURNS),
        "kupiec": run(test, "kupiec", kupiec, n=TURNS),
        "oracle": run(test, "oracle", n=TURNS),
        "BART (Chen et al. 2021)": list(
            read_lines(find("dialogsum", "bart_baseline.test_output.txt"))
        ),
    }
    publish(
        __file__,
        "Extractive against abstractive summaries on DialogSum",
        f"The script takes a run of the `dialogsum` preset, and decodes {len(test)} test dialogues "
        f"at width 5.\nThe extractive methods pick up to {TURNS} turns. BART is the data set "
        "authors' own output, from a\npretrained model. `Sentences` counts lines, so it is 1 for "
        "the abstractive systems.",
        table(test, systems),
    )


if __name__ == "__main__":
    main()
