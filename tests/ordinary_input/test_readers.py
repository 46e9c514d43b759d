"""Properties of the readers: what was written is read back, and damage gives an `InputError`."""

import contextlib
import csv
import json
from pathlib import Path

import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from jaxgen import InputError
from jaxgen.constraints import Speller, Transducer, compile_constraints
from jaxgen.data.corpus import CorpusSettings, read_pairs
from jaxgen.data.json_records import read_json_records
from jaxgen.data.lines import load_lines
from jaxgen.data.texts import clean_texts
from jaxgen.data.vectors import read_vectors
from jaxgen.extractive import Kupiec, read_cases, train_kupiec
from jaxgen.generation.constraint_settings import constraints_from
from jaxgen.generation.decoders import DECODERS, make_decoder, setting_names
from jaxgen.metrics.files import read_references
from jaxgen.settings import flatten, nest, parse_overrides, read_yaml
from jaxgen.training.configure import configure
from tests.constraints.walking import EOS, PIECES, accepted, spelt

in_one_folder = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
texts = st.text("aü1 \",;:#'[{\\\t\u2028\u0308я😀", max_size=8)
SPELLER = Speller(PIECES, EOS, special_ids=(0, 1))


def written(name, data):
    Path(name).write_bytes(data if isinstance(data, bytes) else data.encode())
    return Path(name)


def pairs(path):
    return list(read_pairs(CorpusSettings(pairs=path), "train"))


def constrained(**files):
    return compile_constraints(constraints_from(files), SPELLER, ["x y"])


READERS = {
    "lines.txt": ("für\n\nzwei\n", load_lines),
    "pairs.tsv": ('de\ten\n"a"\tb\nc\td\n', pairs),
    "pairs.csv": ('sep=;\nde;en\n"a;""b";c\nd;e\n', pairs),
    "pairs.txt": ("a,b\nc,d\n", pairs),
    "pairs.json": ('[{"de": "a", "en": ["b", null]}, {"de": 1, "en": "c"}]', pairs),
    "arrays.jsonl": ('["a", "b"]\n["c", ["d"]]\n', pairs),
    "vectors.txt": ("2 2\na 1 2.5\nb -3 4e-1\n", lambda path: read_vectors(path, {"a", "b"})),
    "document.txt": ("Title\n\nA: One. Two.\nB: Three\n", lambda path: list(read_cases(path))),
    "documents.jsonl": (
        '{"text": [{"sentences": ["One.", "Two."]}], "summary": ["One."], "labels": [1, 0]}',
        lambda path: [case.labelled() for case in read_cases(path)],
    ),
    "references.jsonl": (
        '{"id": 1, "ref": ["a", "b"]}\n{"id": 1, "ref": "c"}',
        lambda path: read_references(path, columns="ref", group_by="id", lists="references"),
    ),
    "config.yaml": ("seed: &a 1\ntraining: {epochs: *a}\nmodel:\n  layers: '2'\n", configure),
    "regexes.txt": (r"(a|b)+ [^a]{1,2}\b", lambda path: constrained(regex_per_line=path)),
    "phrases.txt": ("a b\tab\n", lambda path: constrained(phrases_per_line=path)),
    "graph.fst": (
        "0 1 x a 0.5\n1 0 <eps> b\n0 0 y ab -1\n0 2",
        lambda p: constrained(transducer=p),
    ),
}
damage = st.lists(
    st.tuples(
        st.integers(0, 99),
        st.integers(0, 3),
        st.sampled_from([*(bytes([c]) for c in b"\n\r\t\0\xff \"',;:[]{}()*&-9e\\"), b"", b"null"]),
    ),
    min_size=1,
    max_size=3,
)


@pytest.mark.parametrize("name", READERS)
@in_one_folder
@given(edits=damage)
def test_a_damaged_file_is_read_or_refused_in_a_line_or_two(name, edits):
    data, read = bytearray(READERS[name][0].encode()), READERS[name][1]
    for place, length, new in edits:
        data[place % len(data) : place % len(data) + length] = new
    try:
        read(written(name, bytes(data)))
    except InputError as error:
        assert str(error).count("\n") < 2


@pytest.mark.parametrize("name", READERS)
def test_the_undamaged_files_are_read(name):
    text, read = READERS[name]
    assert read(written(name, text))


@in_one_folder
@given(st.lists(texts), st.sampled_from(["\n", "\r\n"]))
def test_an_open_file_gives_the_lines_that_its_path_gives(lines, end):
    path = written("lines.txt", "\ufeff" + "".join(line + end for line in ["first", *lines]))
    with path.open(encoding="utf-8") as file:
        assert list(clean_texts(file, "lines")) == load_lines(path)


values = st.recursive(
    st.none() | st.integers() | texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=4,
)


@given(st.lists(st.dictionaries(texts, values, max_size=2), max_size=3), st.booleans(), st.data())
def test_json_records_are_those_of_json_however_the_text_is_cut(records, as_array, data):
    text = json.dumps(records, indent=1) if as_array else "\n".join(map(json.dumps, records))
    size = data.draw(st.integers(4, 30))
    chunks = (text[start : start + size] for start in range(0, len(text), size))
    assert [record for _, record in read_json_records(chunks, "a.json")] == records


@in_one_folder
@given(st.lists(st.lists(texts.map("x{}".format), min_size=1, max_size=3), min_size=1, max_size=4))
def test_references_are_the_same_from_files_rows_and_lists(segments):
    files = [
        written(f"ref{n}", "".join("".join(each[n : n + 1]) + "\n" for each in segments))
        for n in range(3)
    ]
    with Path("refs.csv").open("w", encoding="utf-8-sig", newline="") as file:
        rows = [(number, text) for number, each in enumerate(segments) for text in each]
        csv.writer(file).writerows([("id", "ref"), *rows])
    lists = written("refs.json", json.dumps([{"ref": each} for each in segments]))
    assert [list(filter(None, each)) for each in read_references(files)] == segments
    assert read_references("refs.csv", columns="ref", group_by="id") == segments
    assert read_references(lists, columns="ref", lists="references") == segments


scalars = st.none() | texts | st.sampled_from(["no", "3e-4", "null", "007"])


@in_one_folder
@given(st.dictionaries(st.sampled_from(["a", "b.c", "b.d.e", "no"]), scalars), st.booleans())
def test_yaml_gives_back_text_as_text(flat, nested):
    text = yaml.safe_dump(nest(flat) if nested else flat, line_break="\r\n")
    assert flatten(read_yaml(written("a.yaml", text.encode("utf-8-sig")))) == flat


@given(st.dictionaries(st.text("ab.", min_size=1), st.text("=, a1\n")))
def test_an_overrides_value_is_all_that_follows_the_first_equals_sign(values):
    assert parse_overrides(f"{key}={value}" for key, value in values.items()) == values


# The others name files, or need a trained model.
_NOT_PLAIN = (
    "json_schema",
    "prefix",
    "banned_tokens",
    "fusion",
    "contrast",
    "allowed",
    "transducer",
    "utility",
)


@given(st.data())
@settings(max_examples=100)
def test_any_decoder_setting_is_taken_or_refused_cleanly(data):
    name = data.draw(st.sampled_from(list(DECODERS)))
    keys = [k for k in setting_names(name) if not k.startswith(_NOT_PLAIN) and "per_line" not in k]
    numbers = ["0", "1", "-1", "2.5", "1e9", "9" * 30, "nan", "inf", "no", "", "beam", "("]
    chosen = data.draw(st.dictionaries(st.sampled_from(keys), st.sampled_from(numbers), max_size=2))
    with contextlib.suppress(InputError):
        assert type(make_decoder(name, chosen, None)) is DECODERS[name]


words = st.sampled_from(["a", "b", "ab", "ü"])


@in_one_folder
@given(
    st.lists(st.lists(words, max_size=2), min_size=1, max_size=3),
    st.sampled_from(["banned", "phrases"]),
)
def test_a_file_of_constraints_gives_each_line_its_own(lines, kind):
    path = written("own.tsv", "\ufeff" + "".join("\t".join(line) + "\r\n" for line in lines))
    (own,) = constraints_from({f"{kind}_per_line": path})
    assert [each and each.phrases for each in own.lines] == [
        tuple(dict.fromkeys(line)) or None for line in lines
    ]


@in_one_folder
@given(
    st.lists(st.tuples(words, st.integers(-8, 8)), min_size=1, max_size=5), st.sampled_from(" \t")
)
def test_a_transducer_gives_each_output_its_cheapest_arc(arcs, space):
    lines = [space.join(["3", "8", "x", word, str(cost / 4)]) for word, cost in arcs]
    transducer = Transducer.read(written("a.fst", "\r\n".join([*lines, "8"])))
    tables = compile_constraints([transducer], SPELLER, ["x"]).tables
    found = {spelt(tokens): cost for tokens, cost in accepted(tables, 2).items()}
    cheapest = {word: cost / 4 for word, cost in sorted(arcs, reverse=True)}
    assert found == pytest.approx(cheapest, abs=1e-4)


@in_one_folder
@given(edits=damage)
def test_a_damaged_classifier_is_read_or_refused(edits):
    corpus = written("a.jsonl", '{"text": "One. Two.", "labels": [0]}')
    data = bytearray(train_kupiec(corpus, features="length").model_dump_json().encode())
    for place, length, new in edits:
        data[place : place + length] = new
    with contextlib.suppress(InputError):
        model = Kupiec.load(written("model.json", bytes(data)))
        assert 0 <= model.posterior(["short"]) <= 1
