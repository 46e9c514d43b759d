import json
import re

import pytest
from typer.testing import CliRunner

import jaxgen
from jaxgen import InputError, decoding
from jaxgen.cli.main import app
from jaxgen.constraints import PerLine, Regex
from jaxgen.generation.constraint_settings import constraints_from

SOURCES = ["zwei Mädchen", "", "der Hund läuft", "Tür öffnet", "der Hund"]


@pytest.fixture
def write(tmp_path):
    def write(name, *lines):
        (tmp_path / name).write_bytes("".join(f"{line}\r\n" for line in lines).encode("utf-8-sig"))
        return tmp_path / name

    return write


@pytest.fixture
def generate(tiny_run, write):
    def generate(*flags, sources=SOURCES, **settings):
        flags += tuple(part for pair in settings.items() for part in ("-s", "{}={}".format(*pair)))
        command = "generate", tiny_run, "-i", write("in.de", *sources), "--format", "jsonl", *flags
        done = CliRunner().invoke(app, list(map(str, command)), catch_exceptions=False)
        return [json.loads(line) for line in done.stdout.splitlines()]

    return generate


@pytest.mark.slow
def test_each_line_meets_its_own_constraints_and_the_shared_one(generate, write):
    settings = {
        "banned": "door|runs",
        "phrases_per_line": write("phrases", "green\tgirl", "dog", "", "", "cat"),
        "regex_per_line": write("regexes", "", "", r"\w+ \w+", ".*street", ""),
    }
    rows = generate(**settings)
    texts = [row["text"] for row in rows]
    assert {"green", "girl"} <= set(texts[0].split())
    assert re.fullmatch(r"\w+ \w+", texts[2])
    assert texts[3].endswith("street")
    assert not {"door", "runs"} & set(" ".join(texts).split())
    assert [row["status"] == "empty" for row in rows] == [False, True, False, False, True]
    assert [row["text"] for row in generate("--window", 4, **settings)] == texts


@pytest.mark.slow
def test_a_transducer_reads_words_that_the_model_never_saw(generate, write):
    graph = write("t.fst", "0 0 Welpe dog 1", "0 0 Welpe girl 2", "0 0 der the", "0")
    settings = {"transducer": graph, "model_weight": 0, "alpha": 0}
    rows = generate("--decoder", "astar", sources=["der Welpe", "Katze"], **settings)
    assert [(row["text"], row["score"]) for row in rows] == [("the dog", -1), ("", None)]
    assert all(row["certified"] for row in rows)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["greedy", "hill-climb", "sample", "diverse-beam", "mbr"])
def test_a_list_of_outputs_holds_with_other_decoders(generate, write, name):
    allowed = ["two girl", "the green dog", "door"]
    rows = generate("--decoder", name, sources=SOURCES[2:], allowed=write("allowed", *allowed))
    assert {row["text"] for row in rows} <= set(allowed)


def test_too_few_or_too_many_constraints_are_refused_with_both_counts(generate, write, tiny_run):
    with pytest.raises(InputError, match=r"regexes has 6 lines but .*in\.de has 5"):
        generate(regex_per_line=write("regexes", *"abcdef"))
    beam = decoding.Beam(processors=(PerLine([Regex("a")]),))
    with pytest.raises(InputError, match="PerLine has 1 lines but the input has at least 5"):
        jaxgen.load(tiny_run).generate(SOURCES, beam)


def test_bad_settings_name_their_place(write):
    with pytest.raises(InputError, match=r"regexes, line 2: The regex '\(' cannot be used"):
        constraints_from({"regex_per_line": write("regexes", "a", "(")})
    with pytest.raises(InputError, match="model_weight has no effect without a transducer"):
        constraints_from({"model_weight": "0"})
