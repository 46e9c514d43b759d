"""Training's peak memory and preparation time, on Tatoeba and on Tatoeba repeated ten times.

JAXGEN_DATA=... python -m experiments.benchmarks.memory
"""

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from experiments.benchmarks import process
from jaxgen.data.batches import Batches
from jaxgen.data.lines import read_lines
from jaxgen.data.tokens import TokenCache

COPIES = (1, 10)
EPOCHS = 0.02  # of one copy: about 25 steps


def train(pairs: Path, copies: int) -> None:
    """One model and one batch size for both corpora, since the defaults would grow with them."""
    from jaxgen.training import api

    def batches(tokens: TokenCache, *arguments: Any) -> Batches:
        made = Batches(tokens, *arguments)
        print(f"Prepared in {time.process_time() - start} s", flush=True)
        # A long run reads all of the mapped cache, which counts as resident while memory is free.
        tokens._ids.max()
        return made

    api.Batches = batches
    settings = {
        "data": {"pairs": pairs, "source_field": 1, "target_field": 2, "header": False},
        "vocabulary": {"source_size": 4000, "target_size": 4000},
        "model": {"embedding_size": 128, "hidden_size": 256},
        "training": {"epochs": EPOCHS / copies, "batch_tokens": 1536, "shapes": 2},
        "validation": {"every": 1},
    }
    start = time.process_time()
    api.train(out=pairs.with_suffix(".run"), settings=settings)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--train", nargs=2, help=argparse.SUPPRESS)
    if own := parser.parse_args().train:
        train(Path(own[0]), int(own[1]))
        return

    lines = list(read_lines(Path(os.environ["JAXGEN_DATA"]) / "tatoeba" / "eng-deu.tsv.gz"))
    print("| Pairs | Peak GB | Preparation, CPU seconds |\n|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as home:
        for copies in COPIES:
            pairs = Path(home) / f"{copies}.tsv"
            with pairs.open("w", encoding="utf-8") as out:
                for _ in range(copies):
                    out.writelines(f"{line}\n" for line in lines)
            done = process.timed(
                *(sys.executable, "-m", __spec__.name, "--train", pairs, copies),
                environment={"JAX_ENABLE_COMPILATION_CACHE": "false"},
            )
            seconds = float(done.output.partition("Prepared in ")[2].split()[0])
            figures = f"{copies * len(lines):,} | {done.peak_gigabytes:.2f} | {seconds:.1f}"
            print(f"| {figures} |", flush=True)


if __name__ == "__main__":
    main()
