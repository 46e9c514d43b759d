"""`evaluate` from Python, on lists and on files."""

import gzip
import json
import unicodedata

import pytest
import sacrebleu

from jaxgen.errors import InputError
from jaxgen.metrics import corpus_score
from jaxgen.metrics.evaluation import evaluate, evaluate_files, format_results
from jaxgen.metrics.files import read_references, read_sources
from tests.metrics.outputs import read_outputs

TEXT = "Ein Hund läuft über die Wiese.\nZwei Männer sitzen auf der Bank.\n"
REFERENCES = [["a, b", "c"], ["d"]]


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


def test_results_hold_scores_intervals_and_from_the_second_system_p_values():
    references = [[line] for line in TEXT.splitlines()]
    systems = [TEXT.splitlines(), ["Ein Hund läuft über das Feld.", "Zwei Männer"]]
    first, second = evaluate(systems, references, ["BLEU", "rougel", "bleu"], lowercase=True)
    assert list(first) == ["bleu", "rougeL"]
    assert set(second["bleu"]) - set(first["bleu"]) == {"test", "p_value", "p_holm"}
    for name, entry in second.items():
        assert entry["score"] == corpus_score(name, systems[1], references, lowercase=True)
        assert entry["low"] < entry["score"] < entry["high"]
        assert "case:lc" in entry["signature"]
        assert (entry["test"], entry["resamples"]) == ("randomization", 1000)
    assert "randomization test, 1,000" in format_results([first, second], ["a", "b"])


@pytest.mark.parametrize(
    "content",
    [
        b"\xef\xbb\xbf" + TEXT.strip().replace("\n", "\r\n").encode(),
        unicodedata.normalize("NFD", TEXT),
        TEXT.replace("Hund ", "Hund\u2028").replace("Männer ", "Männer\x85").replace("r d", "r\rd"),
        gzip.compress(TEXT.encode()),
    ],
    ids=["windows", "decomposed", "separators", "gzip"],
)
def test_other_spellings_of_a_file_have_no_errors(write, content):
    clean, other = write("clean", TEXT), write("other", content)
    assert evaluate_files([other], [clean], ["ser"])[0]["ser"]["score"] == 0
    assert evaluate_files([clean], [other], ["ser"])[0]["ser"]["score"] == 0


def test_latin_1_needs_its_encoding(write):
    path = write("latin", TEXT.encode("latin-1"))
    with pytest.raises(InputError, match=r"line 1.*Set encoding"):
        evaluate_files([path], [path])
    assert evaluate_files([path], [path], encoding="latin-1")[0]["chrf"]["score"] == 100


def test_blank_lines_keep_their_places(write, caplog):
    outputs, first, second = (
        write("h", "a\n\nb\n\n"),
        write("1", "a\n\n\n\n"),
        write("2", "\n\nb\nc\n"),
    )
    assert evaluate_files([outputs], [first, second], ["ser"])[0]["ser"]["score"] == 25
    assert "an empty one: 1." in caplog.text


@pytest.mark.parametrize(
    ("name", "content", "settings"),
    [
        ("r.csv", 'mr,ref\nx,"a, b"\ny,d\nx,c\n', {"columns": ["ref"], "group_by": "mr"}),
        ("r.csv", 'mr,ref\nx,"a, b"\n\ny,d\nx,c\n,\n', {"columns": ["ref"], "group_by": "mr"}),
        ("r.jsonl", '{"x": "a, b", "y": "c"}\n{"x": "d"}', {"columns": ["x", "y"]}),
        ("r.csv", "one;two\na, b;c\nd;\n", {"columns": ["one", "two"]}),
        ("r.tsv", "a, b\tc\nd\t\n", {"columns": ["1", "2"], "header": False}),
        ("r.jsonl", '{"x": "a, b", "y": "c"}\n{"x": "d", "y": null}', {"columns": ["x", "y"]}),
        (
            "r.json",
            json.dumps([{"r": r} for r in REFERENCES]),
            {"columns": ["r"], "lists": "references"},
        ),
    ],
)
def test_references_from_tables(write, name, content, settings):
    found = read_references([write(name, content)], **settings)
    assert [[text for text in texts if text] for texts in found] == REFERENCES


def test_a_blank_row_is_no_group_and_a_reference_needs_one(write):
    path = write("r.csv", "mr,ref\nx,a\n,\ny,b\n,c\n")
    assert read_sources(path, column="mr", group_by="mr") == ["x", "y"]
    with pytest.raises(InputError, match="line 5: 'mr' is empty"):
        read_references([path], columns=["ref"], group_by="mr")


def test_a_further_reference_may_be_absent_but_not_from_every_object(write):
    path = write("r.jsonl", '{"x": "a"}\n{"x": "b", "y": "c"}\n')
    assert read_references([path], columns=["x", "y"]) == [["a", ""], ["b", "c"]]
    with pytest.raises(InputError, match="line 1: no field 'z'"):
        read_references([path], columns=["x", "z"])


def test_a_json_list_must_be_explained(write):
    path = write("r.jsonl", '{"highlights": ["One.", "Two."]}\n')
    assert read_references([path], columns=["highlights"], lists="sentences") == [["One.\nTwo."]]
    with pytest.raises(InputError, match=r"line 1.*ref_lists"):
        read_references([path], columns=["highlights"])


def test_outputs_from_json_lines(write):
    assert read_outputs(write("o.jsonl", '{"text": "a\\nb"}\n{"text": ""}\n')) == ["a\nb", ""]


def test_bad_files_are_named(write):
    two, three, empty = write("two", "a\nb\n"), write("three", "a\nb\nc\n"), write("empty", "")
    table = write("t.csv", "mr,ref\nx,a\n")
    for outputs, references, settings, message in [
        (two, [three], {}, "two has 2 lines but .*three has 3"),
        (two, [two, three], {}, "two has 2 lines but .*three has 3"),
        (empty, [empty], {}, "empty is empty"),
        (two, [table], {}, "ref_columns. It has: 1 'mr', 2 'ref'"),
        (table, [two], {}, "with hyp_column"),
        (two, [two], {"ref_columns": ["ref"]}, "no reference file is a table"),
        ("-", ["-"], {}, "Only one file"),
    ]:
        with pytest.raises(InputError, match=message):
            evaluate_files([outputs], references, **settings)


def test_names_stay_text_in_the_table():
    table = format_results(evaluate([["a"]] * 3, [["a"]], ["wer"]), ["[red]a", "\x1b[2J", "c"])
    assert "lower is better" in table and "Holm p" in table
    assert "[red]a" in table and "\x1b" not in table


@pytest.mark.slow
def test_tgens_published_bleu(public_data):
    (result,) = evaluate_files(
        [public_data / "e2e/outputs/tgen.tsv"],
        [public_data / "e2e/testset_w_refs.csv"],
        ["bleu"],
        hyp_column="output",
        ref_columns=["ref"],
        group_by="mr",
        lowercase=True,
    )
    assert result["bleu"]["score"] == pytest.approx(65.93, abs=0.005)


def test_one_word_targets_get_a_metric_that_tells_right_from_wrong():
    right, wrong = evaluate([["yes", "no"], ["yes", "yes"]], ["yes", "no"])
    assert next(iter(right)) == "accuracy"
    assert (right["accuracy"]["score"], wrong["accuracy"]["score"]) == (100, 50)


@pytest.mark.parametrize("name", ["bleu", "chrf", "ter"])
def test_sacrebleus_signature_comes_only_with_its_score(write, name):
    """NFC splits a Hindi letter with a nukta in two, and sacreBLEU does not."""
    whole = "वह \u095bरूर \u095eिल्म देखने \u095bल्दी जाएगा"
    split = unicodedata.normalize("NFC", whole)
    for output, reference in (whole, split), (split, whole), (whole, whole), (split, split):
        peer = getattr(sacrebleu, name.upper())()
        expected = peer.corpus_score([output], [[reference]]).score
        (found,) = evaluate_files([write("out", output)], [write("ref", reference)], name)
        is_same = found[name]["signature"] == str(peer.get_signature())
        assert is_same == (output == reference == split)
        assert not is_same or found[name]["score"] == pytest.approx(expected)
