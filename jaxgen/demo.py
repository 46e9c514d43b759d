"""The demo: learn to pronounce English words, then compare greedy and beam search on new ones."""

import statistics
import tempfile
from collections import defaultdict
from pathlib import Path

from rich.console import Console
from rich.table import Table

from jaxgen import decoding, metrics
from jaxgen.console import log
from jaxgen.data.corpus import read_pairs
from jaxgen.generation.loading import load
from jaxgen.generation.outputs import Output
from jaxgen.training.api import train
from jaxgen.training.configure import configure

_DECODERS = {
    "greedy": decoding.Greedy(),
    "beam, width 5": decoding.Beam(width=5, alpha=0),
}
_EXAMPLES = 8


def demo(out: str | Path | None = None, settings: dict[str, object] | None = None) -> None:
    """Trains the `cmudict` preset in `out`, or in a temporary folder, and prints two tables."""
    config = configure("cmudict", settings)
    log.info("Learning to pronounce English from the CMU Pronouncing Dictionary.")
    with tempfile.TemporaryDirectory() as scratch:
        generator = load(train(config, out=out or Path(scratch, "cmudict")))

    pronunciations = defaultdict(list)
    for word, phonemes in read_pairs(config.data, "test") or ():
        pronunciations[word].append(phonemes)
    found = {
        name: [outputs[0] for outputs in generator.stream(list(pronunciations), decoder)]
        for name, decoder in _DECODERS.items()
    }
    console = Console(markup=False, highlight=False)
    console.print(_examples(pronunciations, found["beam, width 5"]))
    console.print(_comparison(list(pronunciations.values()), found))
    if out:
        log.info("Try words of your own:  echo kerfuffle | jaxgen generate %s", out)
    else:
        log.info("The model was not kept. To try words of your own, run this with --out DIR.")


def _examples(pronunciations: dict[str, list[str]], outputs: list[Output]) -> Table:
    table = Table("word", "beam search", "dictionary", title="Words never seen in training")
    rows = list(zip(pronunciations.items(), outputs, strict=True))
    for (word, known), output in rows[:: -(-len(rows) // _EXAMPLES)]:
        table.add_row(word, output.text, "the same" if output.text in known else known[0])
    return table


def _comparison(references: list[list[str]], found: dict[str, list[Output]]) -> Table:
    columns = "decoder", "wrong words", "wrong phonemes", "mean log-probability"
    table = Table(*columns, title=f"All {len(references):,} unseen words")
    for name, outputs in found.items():
        texts = [output.text for output in outputs]
        errors = [metrics.corpus_score(metric, texts, references) for metric in ("ser", "wer")]
        log_prob = statistics.fmean(output.log_prob for output in outputs)
        table.add_row(name, *(f"{rate:.1f}%" for rate in errors), f"{log_prob:.3f}")
    return table
