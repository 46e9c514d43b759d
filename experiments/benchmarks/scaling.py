"""Every command and its Python equivalent, as whole processes, on inputs that nothing was tuned to.

python -m experiments.benchmarks.scaling deu-eng.tsv --captions RUN --dialogues RUN [--only REGEX]
"""

import argparse
import itertools
import random
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import yaml

from experiments.benchmarks import corpora, process
from jaxgen.data.export import export
from jaxgen.data.lines import read_lines

SIZES = 1, 1000, 100_000
REPEAT_BELOW = 15  # seconds; a longer job's second use would tell little
PREAMBLE = "import jaxgen\nfrom jaxgen.data.lines import read_lines as read\n"


class Job(NamedTuple):
    name: str
    command: str
    python: str


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tatoeba", type=Path, help="Tatoeba's English-German TSV")
    parser.add_argument("--captions", type=Path, required=True, help="a multi30k-de-en run")
    parser.add_argument("--dialogues", type=Path, required=True, help="a dialogsum run")
    parser.add_argument("--only", default="", help="run the rows whose names match")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        with ProcessPoolExecutor(1) as apart:  # A child's peak memory starts from its parent's.
            apart.submit(write_inputs, folder, arguments.tatoeba).result()
        (folder / "captions").symlink_to(arguments.captions.absolute())
        (folder / "dialogues").symlink_to(arguments.dialogues.absolute())
        print("| Job | First use (s) | Later use (s) | Python (s) | Peak GB |")
        print("|---|--:|--:|--:|--:|")
        for job in itertools.chain(training(), generating(), others()):
            if re.search(arguments.only, job.name):
                print(measure(job, folder), flush=True)


def measure(job: Job, folder: Path) -> str:
    """First use compiles all. The other two find the programs that it kept."""
    cache = Path(tempfile.mkdtemp(dir=folder))

    def command() -> process.Finished:
        shutil.rmtree(folder / "out", ignore_errors=True)
        return process.jaxgen(*job.command.split(), cache=cache, cwd=folder)

    first = command()
    later = f"{command().seconds:.1f}" if first.seconds < REPEAT_BELOW else ""
    shutil.rmtree(folder / "out", ignore_errors=True)
    python = process.timed(
        *(sys.executable, "-c", PREAMBLE + job.python),
        cwd=folder,
        environment={
            "JAX_COMPILATION_CACHE_DIR": str(cache),
            "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
        },
    )
    figures = f"{first.seconds:.1f} | {later} | {python.seconds:.1f} | {first.peak_gigabytes:.2f}"
    return f"| {job.name} | {figures} |"


def write_inputs(folder: Path, tatoeba: Path) -> None:
    corpora.write_tatoeba(tatoeba, folder)
    german, english = (list(read_lines(folder / f"train.{side}")) for side in ("source", "ref"))
    for size in *SIZES, 100, 10_000:
        corpora.write_lines(folder / f"{size}.de", german[-size:])
        corpora.write_lines(folder / f"{size}.en", english[-size:])
        # Stand-ins for two systems' outputs: each reference without its first or its last word.
        for name, words in ("a", slice(1, None)), ("b", slice(-1)):
            outputs = (" ".join(line.split()[words]) for line in english[-size:])
            corpora.write_lines(folder / f"{size}.{name}", outputs)
    long = " ".join(german[:420])
    corpora.write_lines(folder / "long", [long])
    corpora.write_lines(folder / "1000+long", [*german[-1000:-500], long, *german[-500:]])

    for split in "validation", "test":
        export("dialogsum", folder / "dialogsum", split)
    dialogues = [line for path in folder.glob("dialogsum/*.source") for line in read_lines(path)]
    for size in SIZES:
        corpora.write_lines(
            folder / f"{size}.talk", itertools.islice(itertools.cycle(dialogues), size)
        )
    corpora.write_lines(
        folder / "mix", random.Random(0).sample(dialogues[:100] + english[:900], 1000)
    )

    data = {"source": "1000.de", "target": "1000.en"}
    plan = {"settings": {"data": data, "training": {"epochs": 2}}, "seeds": [1, 2]}
    (folder / "sweep.yaml").write_text(yaml.safe_dump(plan))


def training() -> Iterator[Job]:
    def train(name: str, lines: int, keep_as: str, settings: dict[str, float]) -> Job:
        given = {"data.source": f"{lines}.de", "data.target": f"{lines}.en", **settings}
        flags = " ".join(f"-s {key}={value}" for key, value in given.items())
        python = f"jaxgen.train(out={keep_as!r}, settings={given})"
        return Job(f"`train`, {lines:,} pairs{name}", f"train --out out {flags}", python)

    yield train("", 1000, "small", {})
    for size in 100, 32_000:
        sizes = {f"vocabulary.{side}_size": size for side in ("source", "target")}
        name = f" for 0.1 epochs, vocabulary {size:,}"
        yield train(name, 100_000, f"pieces-{size}", {"training.epochs": 0.1, **sizes})


def generating() -> Iterator[Job]:
    def generate(name: str, source: object, run: str = "captions", width: int = 5) -> Job:
        return Job(
            f"`generate`, {name}",
            f"generate {run} -i {source} -o output -s width={width}",
            "from jaxgen.decoding import Beam\n"
            f"jaxgen.load({run!r}).generate(read({source!r}), Beam(width={width}))",
        )

    for size in 1, 1000, 10_000, 100_000:
        yield generate(f"{size:,} short", f"{size}.de")
    yield generate("1 of 5,000 tokens", "long")
    yield generate("that one among 1,000 short", "1000+long")
    for size in 1, 1000:
        yield generate(f"{size:,} long", f"{size}.talk", "dialogues")
    yield generate("100 long among 900 short", "mix", "dialogues")
    for size in 100, 32_000:
        yield generate(f"1,000 short, vocabulary {size:,}", "1000.de", f"pieces-{size}")
    for width in 1, 50, 500:
        yield generate(f"100 short, width {width}", "100.de", width=width)


def others() -> Iterator[Job]:
    for size in SIZES:
        yield Job(
            f"`score`, {size:,} short",
            f"score captions --source {size}.de --target {size}.en -o output",
            f"jaxgen.load('captions').score(list(read('{size}.de')), list(read('{size}.en')))",
        )
    for size in SIZES:
        yield Job(
            f"`evaluate`, 2 systems of {size:,}",
            f"evaluate {size}.a {size}.b --ref {size}.en",
            "from jaxgen.metrics.evaluation import evaluate\n"
            f"systems = list(read('{size}.a')), list(read('{size}.b'))\n"
            f"evaluate(systems, [[line] for line in read('{size}.en')])",
        )
    for size in SIZES:
        yield Job(
            f"`summarize`, {size:,} long",
            f"summarize {size}.talk --per-line -o output",
            "from jaxgen.extractive import summarize\n"
            f"for document in read('{size}.talk'): summarize(document)",
        )
    for size in 1, 1000:
        yield Job(
            f"`ablate`, 6 settings, {size:,} short",
            f"ablate captions --source {size}.de --ref {size}.en --out out "
            "-s width=1,5 -s alpha=0,0.6,1",
            f"jaxgen.ablate('captions', '{size}.de', '{size}.en', out='out', "
            "grid={'width': [1, 5], 'alpha': [0, 0.6, 1]})",
        )
    yield Job(
        "`inspect`",
        "inspect captions Hunde -o page.html",
        "jaxgen.inspect('captions', 'Hunde', out='page.html')",
    )
    yield Job(
        "`sweep`, 2 seeds on 1,000 pairs",
        "sweep sweep.yaml --out out",
        "jaxgen.sweep('sweep.yaml', out='out')",
    )
    yield Job(
        "`export`, 29,000 pairs",
        "export multi30k --split train --out out",
        "from jaxgen.data.export import export\nexport('multi30k', 'out', 'train')",
    )


if __name__ == "__main__":
    main()
