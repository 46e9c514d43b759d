"""Times DistilGPT-2 by the number and length of prompts, the output's length and the width.

python -m experiments.benchmarks.pretrained_scaling
"""

import itertools
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import jaxgen
from experiments.benchmarks import process
from experiments.benchmarks.arithmetic import product_limit
from experiments.benchmarks.pretrained import operations, write
from experiments.extractive_corpora import find
from jaxgen.data.tables import Table
from jaxgen.generation.decoders import make_decoder

MODEL = "hf:distilbert/distilgpt2"


class Job(NamedTuple):
    prompts: int = 1
    prompt_tokens: int = 10
    output_tokens: int = 8
    width: int = 1


JOBS = Job(), Job(prompts=1000), Job(prompt_tokens=1000), Job(output_tokens=500), Job(width=100)


def main() -> None:
    generator = jaxgen.load(MODEL)
    rows = Table(find("cnndm", "validation.cased.first500.jsonl")).select(["article"])
    texts = [row.cells[0] for row in itertools.islice(rows, 40)]
    ids = list(itertools.chain(*generator.source.encode(texts)))
    print("| Prompts | Tokens in | Tokens out | Width | First use | Later use | Python | Share |")
    for job in JOBS:
        parts = [ids[n * job.prompt_tokens :][: job.prompt_tokens] for n in range(job.prompts)]
        lines = [" ".join(text.split()) for text in generator.target.decode(parts)]
        settings = {"min_length": job.output_tokens - 1, "max_length": job.output_tokens}
        name, settings = (
            ("beam", settings | {"width": job.width}) if job.width > 1 else ("greedy", settings)
        )
        with tempfile.TemporaryDirectory() as scratch:
            command = [
                "generate",
                MODEL,
                "-i",
                write(Path(scratch, "in"), lines),
                "--decoder",
                name,
            ]
            command += [f"-s{key}={value}" for key, value in settings.items()]
            uses = [process.jaxgen(*command, cache=Path(scratch, "programs")) for _ in range(2)]
        decoder = make_decoder(name, settings, generator)
        generator.generate(lines, decoder)
        start = time.perf_counter()
        found = list(generator.stream(lines, decoder))
        seconds = time.perf_counter() - start
        share = operations(generator, lines, found) / seconds / product_limit()
        cells = *job, *(f"{use.seconds:.1f}" for use in uses), f"{seconds:.2f}", f"{share:.0%}"
        print(f"| {' | '.join(map(str, cells))} |", flush=True)


if __name__ == "__main__":
    main()
