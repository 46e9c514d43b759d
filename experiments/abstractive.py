"""Extractive against abstractive summaries of DialogSum's test dialogues."""

import argparse
import tempfile

import jaxgen
from experiments.extractive_corpora import find, publish, read, run, table
from jaxgen.ablation.grid import Setting
from jaxgen.data.corpus import CorpusSettings, read_pairs
from jaxgen.data.lines import read_lines
from jaxgen.extractive import Kupiec
from jaxgen.generation.generator import Generator

TURNS = 3
GRID = {"alpha": [0.8, 1, 1.3, 1.6, 2], "no_repeated_ngrams": [0, 3]}


def best_on_validation(generator: Generator) -> Setting:
    pairs = read_pairs(CorpusSettings(dataset="dialogsum"), "validation") or ()
    sources, references = zip(*pairs, strict=True)
    with tempfile.TemporaryDirectory() as out:
        tried = jaxgen.ablate(
            generator, sources, references, out=out, grid=GRID, metrics=["rouge1"]
        )
    return tried.settings[tried.best]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", help="a run of the dialogsum preset")
    generator = jaxgen.load(parser.parse_args().run)
    test = read("dialogsum", "dialogsum.test.jsonl")
    kupiec = Kupiec.train(case.labelled() for case in read("dialogsum", "dialogsum.train.jsonl"))
    dialogues = [" ".join(case.document.sentences) for case in test]
    chosen = best_on_validation(generator)
    systems = {
        f"preset, {chosen.label}": generator.generate(dialogues, chosen.decoder(generator)),
        "preset, default beam": generator.generate(dialogues, jaxgen.decoding.Beam()),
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
        "at width 5.\nThe first row's settings are the best of ten on the validation set.\n"
        "The extractive "
        f"methods pick up to {TURNS} turns. BART is the data\nset authors' own output, from a "
        "pretrained model. `Sentences` counts lines, so it is 1 for the\nabstractive systems.",
        table(test, systems),
    )


if __name__ == "__main__":
    main()
