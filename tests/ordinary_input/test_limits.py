"""The page of limits gives the code's figures, and far past them the refusal is quick."""

import gzip
import re
import subprocess
import sys
from pathlib import Path

import pytest

from jaxgen import decoding, load, metrics
from jaxgen import settings as yaml_limits
from jaxgen.ablation import api as ablation
from jaxgen.ablation import grid, inspection, report
from jaxgen.constraints import limits as automata
from jaxgen.data import export, lines
from jaxgen.decoding import decoder
from jaxgen.decoding.searches import astar, diverse_beam, mbr
from jaxgen.extractive.files import MAX_DOCUMENT_CHARACTERS
from jaxgen.generation import intake
from jaxgen.metrics.base import MAX_SEGMENT_CHARACTERS
from jaxgen.metrics.significance import MAX_RESAMPLES
from jaxgen.runs.config import LengthSettings
from jaxgen.sweeps import plan, space
from jaxgen.training.configure import configure
from tests.ordinary_input.commands import DE, EN

PAGE = Path(__file__).parents[2] / "docs/limits.md"


def highest(call):
    """The bound that is named when a huge value is refused."""
    with pytest.raises(ValueError) as refusal:
        call(10**12)
    return int(re.search(r"to (\d[\d,]*)", str(refusal.value))[1].replace(",", ""))


def setting(key):
    return highest(lambda value: configure(None, {key: value}))


def test_the_page_gives_the_codes_figures():
    def longest(name):
        return [metrics.get(name).max_words]

    lengths = LengthSettings()
    code = {
        "A line, a CSV cell or a JSON record": [lines.MAX_LINE_CHARACTERS],
        "A file that is held whole": [lines.MAX_HELD_LINES, lines.MAX_HELD_CHARACTERS],
        "A document to summarise": [MAX_DOCUMENT_CHARACTERS],
        "A YAML file": [yaml_limits.MAX_YAML_BYTES, yaml_limits.MAX_YAML_VALUES],
        "References of one source, in `export`": [export.MAX_REFERENCES],
        "A training source": [lengths.max_source, setting("lengths.max_source")],
        "A training target": [lengths.max_target, setting("lengths.max_target")],
        "A vocabulary": [setting("vocabulary.target_size")],
        "Embeddings and states": [setting("model.embedding_size")],
        "Layers": [setting("model.layers")],
        "Padded shapes": [setting("training.shapes")],
        "A source": [intake.MAX_TOKENS, highest(lambda n: load("run", max_tokens=n))],
        "An output": [decoder.MAX_LENGTH],
        "`width` and `samples`": [decoder.MAX_ROWS],
        "Their product with `max_length`": [decoder.MAX_TOTAL_TOKENS],
        "`width` of `diverse-beam`": [diverse_beam.MAX_WIDTH],
        "`samples` of `mbr`": [mbr.MAX_SAMPLES],
        "`frontier` of `astar`": [
            highest(lambda n: decoding.AStar(frontier=n)),
            astar._MOST_BYTES // 2**30,
        ],
        "A regex, and growth on determinising or combining": [automata.REGEX_STATES],
        "An automaton before minimising": [automata.STATES, automata.ARCS],
        "Tries of a piece in a state": [automata.STATES_TIMES_PIECES],
        "Entries in a table": [automata.TABLE_ENTRIES],
        "A JSON Schema": [automata.SCHEMA_PARTS, automata.SCHEMA_CHARACTERS],
        "Any segment": [MAX_SEGMENT_CHARACTERS],
        "For `bleu`, `classroom-bleu` and `chrf`": longest("bleu"),
        "For `wer`, `ser`, `rouge1`, `rouge2` and `rougeL`": longest("wer"),
        "For `rougeLsum`": longest("rougeLsum"),
        "For `cer`": longest("cer"),
        "For `ter`": longest("ter"),
        "Resamples": [MAX_RESAMPLES],
        "An ablation's grid": [grid.MAX_SETTINGS],
        "Its settings times its lines": [ablation.MAX_OUTPUTS],
        "Its report": [report.MOST_LINES],
        "A page of `inspect`": [inspection.MAX_TOKENS, inspection.MAX_CANDIDATES],
        "A sweep": [plan.MAX_TRIALS, space._MAX_KEYS],
        "`pack`": [highest(lambda n: plan.SweepSettings.parse({"pack": n}))],
        "`workers`": [highest(lambda n: plan.SweepSettings.parse({"workers": n}))],
    }
    rows = re.findall(r"^\| (.+?) \| (\d.*?) \|", PAGE.read_text("utf-8"), re.MULTILINE)
    page = {
        what: list(map(int, re.findall(r"\d+", limit.replace(",", "")))) for what, limit in rows
    }
    assert page == code
    for label in (label for label in code if label.startswith("For ")):
        assert all(longest(name) == code[label] for name in re.findall("`(.+?)`", label))


def write_huge_inputs():
    with Path("line").open("wb") as sparse:
        sparse.write(b"Hund " * 100)
        sparse.truncate(2**31)
    for name, unit in ("line.gz", b"Hund "), ("lines.gz", b"a\n"), ("record.json.gz", b"Hund "):
        start = gzip.compress(b'{"text": "') if "json" in name else b""
        Path(name).write_bytes(start + gzip.compress(unit * 2**20) * 2000)
    Path("words").write_text("Hund " * 6_000_000)
    aliases = [f"k{n}: &k{n} {{a: *k{n - 1}, b: *k{n - 1}}}" for n in range(1, 40)]
    Path("aliases.yaml").write_text("\n".join(["k0: &k0 1", *aliases]))
    values = list(range(1, 201))
    axes = dict.fromkeys(("training.epochs", "model.embedding_size", "seed"), values)
    Path("trials.yaml").write_text(f"base: cmudict\ngrid: {axes}")


GENERATE, FILES = f"generate RUN -i {DE} -s", f"--source {DE} --ref {EN} --out out"
MANY = ",".join(map(str, range(1, 201)))
PHRASES = "|".join(a + b for a in "ted" for b in "oginsrlm")
FAR_PAST = [
    "generate RUN -i line",
    "generate RUN -i words",
    "train --pairs line.gz --out out",
    "train --pairs record.json.gz --out out",
    "train line --out out",
    "train aliases.yaml --out out",
    f"train --pairs {DE} --out out -s model.hidden_size=1000000000",
    "evaluate line --ref line",
    "evaluate lines.gz --ref lines.gz",
    "evaluate words --ref words",
    f"evaluate {DE} --ref {EN} --resamples 1000000000",
    "summarize line.gz",
    "summarize lines.gz",
    f"{GENERATE} width=1000000000",
    f"{GENERATE} max_length=1000000000",
    f"{GENERATE} samples=1000000000 --decoder mbr",
    f"{GENERATE} regex=.*a.{{60}}",
    f"{GENERATE} regex=((.{{999}}){{999}}){{999}}",
    f"{GENERATE} regex=(.?){{9000}}",
    f"{GENERATE} phrases={PHRASES}",
    f"{GENERATE} transducer=lines.gz",
    "ablate RUN --source lines.gz --ref lines.gz --out out",
    f"ablate RUN {FILES} -s width={MANY} -s max_length={MANY} -s min_length={MANY}",
    "inspect RUN Hund -o out -s width=16000 -s max_length=500",
    "sweep trials.yaml --out out",
]
CAPPED = (
    "import resource, runpy;"
    "resource.setrlimit(resource.RLIMIT_DATA, (2**32, 2**32));"
    "resource.setrlimit(resource.RLIMIT_CPU, (15, 15));"
    "runpy.run_module('jaxgen', run_name='__main__')"
)


@pytest.mark.slow
@pytest.mark.parametrize("line", FAR_PAST, ids=lambda line: line.replace(str(DE), "F")[:60])
def test_far_past_a_limit_the_refusal_needs_under_4_gb_and_15_cpu_seconds(line, tiny_run):
    write_huge_inputs()
    command = [sys.executable, "-c", CAPPED, *line.replace("RUN", str(tiny_run)).split()]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1, done.stderr
    refusal = r"Error: .*(limit|over|more than|to \d|can draw)"
    assert re.match(refusal, done.stderr.splitlines()[-1])
