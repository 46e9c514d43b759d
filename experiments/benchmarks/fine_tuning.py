"""Training tokens a second beside transformers with length-grouped batches, after compiling.

python -m experiments.benchmarks.fine_tuning dialogsum-flan-t5 --peer-python PYTHON

Both sides get the same ids, as many pairs a batch on average, the same dropout and Adafactor. The
peer also tries its default, fused AdamW. Tokens are those of sources and targets, less padding.
"""

import argparse
import itertools
import os
import tempfile
import time
from pathlib import Path

import jax

from experiments.benchmarks import process
from jaxgen.cli.process import keep_freed_memory
from jaxgen.data.batches import Batches, PairBatch
from jaxgen.data.spool import spool
from jaxgen.data.tokens import SOURCE, TARGET, TokenCache
from jaxgen.runs.config import RunConfig
from jaxgen.runs.folder import RunFolder
from jaxgen.runs.tokenizers import Tokenizers, write_files
from jaxgen.runs.trained import model_spec
from jaxgen.training import origins
from jaxgen.training.configure import configure
from jaxgen.training.defaults import resolve_defaults
from jaxgen.training.first_weights import first_weights
from jaxgen.training.optimizer import Hyperparameters
from jaxgen.training.pack import stack
from jaxgen.training.preparation import prepare
from jaxgen.training.step import Step


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("preset", help="dialogsum-flan-t5 or e2e-distilgpt2")
    parser.add_argument("--steps", type=int, default=12)
    parser.add_argument("--dropout", type=float, default=0.0)
    parser.add_argument("--peer-python", default=os.environ.get("JAXGEN_PEER_PYTHON"))
    options = parser.parse_args()
    keep_freed_memory()  # As `jaxgen train` does. The peer inherits it.
    config = configure(options.preset, {"training.dropout": options.dropout})
    with tempfile.TemporaryDirectory() as scratch, spool(config.data) as corpus:
        home = Path(scratch)
        config = resolve_defaults(config, corpus, RunFolder(home))
        write_files(home, origins.tokenizer_files(config, corpus, RunFolder(home), home))
        tokenizers = Tokenizers(home, config.text)
        tokens = prepare(config, corpus, tokenizers, home).tokens
        batches = Batches(tokens, config.training.batch_tokens, config.training.shapes)
        print(f"jaxgen, Adafactor: {ours(config, tokenizers, batches, options.steps):.0f}")
        theirs = process.ask(
            options.peer_python,
            "fine_tuning_peer.py",
            model=config.init.published,
            pairs=list(zip(ids_of(tokens, SOURCE), ids_of(tokens, TARGET), strict=True)),
            batch_size=round(len(tokens.lengths) / batches.per_epoch),
            steps=options.steps,
            dropout=options.dropout,
        )
    for optimizer, rate in theirs.items():
        print(f"transformers, {optimizer}: {rate:.0f}")


def ours(config: RunConfig, tokenizers: Tokenizers, batches: Batches, steps: int) -> float:
    spec = model_spec(config, tokenizers.vocabularies, tokenizers.pretrained)
    step = Step(spec, "adafactor", "float32", has_dropout=config.training.dropout > 0)
    weights = first_weights(config, spec, tokenizers.vocabularies)
    states, values = jax.device_put(
        (stack([step.start(weights)]), stack([Hyperparameters.of(config)]))
    )

    def seconds(chosen: list[PairBatch]) -> float:
        nonlocal states
        start = time.perf_counter()
        for batch in chosen:
            states, _ = jax.block_until_ready(step(states, [stack([batch])], values))
        return time.perf_counter() - start

    timed = list(itertools.islice(batches.stream(0), steps))
    seconds(list({(one.source.shape, one.target.shape): one for one in timed}.values()))
    return sum(int(batch.lengths.sum()) for batch in timed) / seconds(timed)


def ids_of(tokens: TokenCache, side: int) -> list[list[int]]:
    lengths = tokens.lengths[:, side]
    rows = tokens.padded(list(range(len(lengths))), side, lengths.max())
    return [row[:length].tolist() for row, length in zip(rows, lengths, strict=True)]


if __name__ == "__main__":
    main()
