import csv
import gzip
import io
import json
import logging

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from jaxgen.data import json_records, lines
from jaxgen.data.corpus import CorpusSettings, read_examples, read_pairs
from jaxgen.errors import InputError

PAIRS = [
    ('"Lauf!", sagte er.', '"Run!" he said.'),
    ("Käse, Brot; Wein", "Cheese, bread; wine"),
    ("=1+1", "007"),
]


def as_csv(rows, **options):
    out = io.StringIO()
    csv.writer(out, **options).writerows(rows)
    return out.getvalue()


def as_tsv(rows):
    return "".join("\t".join(row) + "\n" for row in rows)


def objects(rows):
    return [{"de": de, "en": en} for de, en in rows]


WRITERS = {
    "pairs.tsv": lambda rows: as_tsv([("de", "en"), *rows]),
    "comma.csv": lambda rows: as_csv([("de", "en"), *rows]),
    "semicolon.csv": lambda rows: as_csv([("de", "en"), *rows], delimiter=";"),
    "quoted.csv": lambda rows: as_csv([("de", "en"), *rows], quoting=csv.QUOTE_ALL),
    "pairs.jsonl": lambda rows: "".join(json.dumps(row) + "\n" for row in objects(rows)),
    "array.json": lambda rows: json.dumps(objects(rows)),
    "indented.json": lambda rows: json.dumps(objects(rows), indent=2, ensure_ascii=False),
}


@pytest.fixture
def table(tmp_path):
    def read(name, text, **options):
        data = text.encode("utf-8-sig")
        (tmp_path / name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
        return list(read_pairs(CorpusSettings(pairs=tmp_path / name, **options), "train"))

    return read


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("suffix", ["", ".gz", ".txt"])
def test_every_format_gives_the_same_pairs(table, name, suffix):
    text = WRITERS[name](PAIRS)
    assert table(name + suffix, text) == PAIRS
    assert table(name + suffix, text, source_field="de", target_field="EN") == PAIRS
    flipped = [pair[::-1] for pair in PAIRS]
    assert table(name + suffix, text, source_field=2, target_field=1) == flipped
    assert table(name + suffix, text, source_field="en") == flipped


cell = st.text(st.sampled_from("aü \",;'{}[]\\\u2028\u0308"), max_size=8).map(lambda s: f"x{s}")


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=100)
@given(st.sampled_from(list(WRITERS)), st.lists(st.tuples(cell, cell)), st.integers(4, 40))
def test_any_text_survives_any_format(table, monkeypatch, name, rows, chunk):
    monkeypatch.setattr(lines, "_CHUNK_BYTES", chunk)
    assert table(name, WRITERS[name](rows), source_field="de", target_field="en") == rows


def test_no_pair_is_dropped_on_a_guess(table, caplog):
    caplog.set_level(logging.INFO, "jaxgen")
    words = [("Hi", "Hallo"), ("Run", "Lauf")]
    assert table("a.tsv", as_tsv([("mr", "ref"), *words])) == words
    assert table("a.tsv", as_tsv(words), header=True) == words[1:]
    assert not caplog.text
    assert table("a.tsv", as_tsv(words)) == words
    assert "(1 'Hi', 2 'Hallo') is read as data. If it is a header" in caplog.text
    for first in ("it", "es"), ("Article 1", "Article 2"), ("text", "Text"):
        with pytest.raises(InputError, match="header=True or False"):
            table("a.tsv", as_tsv([first, *words]))
        assert table("a.tsv", as_tsv([first, *words]), header=False) == [first, *words]


def test_columns_called_source_and_target_are_found_anywhere(table):
    assert table("a.csv", "id,Target,Source\n1,dog,Hund\n") == [("Hund", "dog")]


def test_what_spreadsheets_add_is_ignored(table):
    text = "My pairs;;\r\n;;\r\n de ;en;\r\nHund;dog;\r\n;;\r\n\r\nKatze;cat;\r\n"
    assert table("a.csv", text) == [("Hund", "dog"), ("Katze", "cat")]


@pytest.mark.parametrize("separator", ";,|\t")
def test_excels_line_that_names_the_separator(table, separator):
    text = f"sep={separator}\r\n" + as_csv(PAIRS, delimiter=separator)
    assert table("a.csv", text) == PAIRS
    with pytest.raises(InputError, match="line 5: not valid CSV"):
        table("a.csv", text + '"open')


def test_a_tsv_that_a_spreadsheet_quoted_gets_a_note_whose_remedy_works(table, caplog):
    assert table("a.tsv", as_tsv(PAIRS)) == PAIRS
    assert not caplog.text
    quoted = as_csv(PAIRS, delimiter="\t")
    assert table("a.tsv", quoted)[0][1] == '"""Run!"" he said."'
    assert "a.tsv, line 1: the quotes around a cell are kept" in caplog.text
    assert table("a.csv", quoted) == PAIRS


def test_a_space_may_follow_the_separator(table):
    assert table("a.csv", 'de, en\nHund, "dog, hound"\n') == [("Hund", "dog, hound")]


def test_the_order_of_two_json_keys_is_never_taken_in_silence(table, caplog):
    caplog.set_level(logging.INFO, "jaxgen")
    assert table("a.jsonl", '{"en": "dog", "de": "Hund"}') == [("dog", "Hund")]
    assert "'en' is read as the source and 'de' as the target" in caplog.text


def test_null_and_nan_are_empty(table):
    assert table("a.jsonl", '{"de": null, "en": "a"}\n{"de": "b", "en": NaN}') == [
        ("", "a"),
        ("b", ""),
    ]


def test_an_empty_side_is_passed_on_to_be_counted(table):
    rows = [("Hund", ""), ("", "cat"), ("Maus", "mouse"), ("Igel", "")]
    assert table("a.tsv", "Hund\t\n\tcat\nMaus\tmouse\nIgel\n") == rows


def test_nested_fields_lists_and_line_breaks(table):
    text = json.dumps({"text": {"de": "Ein\nHund"}, "en": ["A dog", "One\r\ndog"]})
    pairs = table("a.jsonl", text, source_field="text.de", target_field="en")
    assert pairs == [("Ein\nHund", "A dog"), ("Ein\nHund", "One\r\ndog")]


@pytest.mark.parametrize("text", ['[["Hund", "dog"], ["7", 7]]', '["Hund", "dog"]\n["7", 7]'])
def test_json_rows_may_be_arrays(table, text):
    assert table("a.json", text) == [("Hund", "dog"), ("7", "7")]


def test_a_long_cell_is_read_and_the_csv_limit_stays(table):
    before = csv.field_size_limit()
    assert table("a.csv", f"de,en\n{'a' * 200_000},b\n") == [("a" * 200_000, "b")]
    assert csv.field_size_limit() == before


@pytest.mark.parametrize(
    ("name", "text", "options", "message"),
    [
        ("a.csv", "de,en\na,b\n", {"source_field": "fr"}, "no column 'fr'. It has: 1 'de', 2 'en'"),
        ("a.csv", "de,en\na,b\n", {"source_field": 0, "target_field": 1}, "no column '0'"),
        ("a.csv", "de,de\na,b\n", {"source_field": "de"}, "two columns 'de'"),
        ("a.csv", "id,de,en\n1,a,b\n", {}, "choose the columns.*3 'en'"),
        ("a.csv", "de,en\na,b\nc, d,e\nf,g\n", {}, "line 3: 3 columns"),
        ("a.csv", 'de,en\na,b\n"c,d\ne,f\n', {}, "line 3: not valid CSV"),
        ("a.tsv", "a\tb\nc\td\te\n", {}, "line 2: 3 columns"),
        ("a.tsv", "a\tb\rc\td\r", {}, "with CR alone"),
        ("a.csv", "a,b\rc,d\r", {}, "with CR alone"),
        ("a.jsonl", '{"de":"a","en":"b"}\n{"de":"c"}', {}, "line 2: no field 'en'. It has: de"),
        ("a.jsonl", '{"de":"a","en":"b"}\n\n{"de":"c",}', {}, "line 3: not valid JSON"),
        ("a.jsonl", '{"de":"a","en":"b"}\n["c","d"]', {}, "line 2: no field 'de'"),
        ("a.jsonl", '["c","d"]\n{"de":"a","en":"b"}', {}, "line 2: an object among arrays"),
        ("a.json", '[{"de":"a","en":"b"}', {}, "not valid JSON"),
        ("a.json", '{"de":{"x":"a"},"en":"b"}', {}, r"an object \(x\)"),
        ("a.json", '{"de":"\\ud83d","en":"b"}', {}, "surrogate"),
        pytest.param("a.json", '{"de":' + "[" * 200_000, {}, "too deeply", id="deep"),
    ],
)
def test_errors_name_the_place_and_the_cause(table, name, text, options, message):
    with pytest.raises(InputError, match=message):
        table(name, text, **options)


def test_an_endless_record_is_refused(table, monkeypatch):
    monkeypatch.setattr(json_records, "MAX_LINE_CHARACTERS", 1000)
    with pytest.raises(InputError, match="over 1,000 characters"):
        table("a.json", '[{"de": "' + "a" * 500_000)
    assert len(table("a.json", json.dumps(objects(PAIRS * 100), indent=1))) == 300


def test_bad_bytes_deep_in_a_json_array_are_named(tmp_path):
    text = json.dumps(objects([("a", "b")] * 9000 + PAIRS), indent=1, ensure_ascii=False)
    (tmp_path / "a.json").write_text(text, "latin-1")
    with pytest.raises(InputError, match=r"^\S+ line 36007: not UTF-8"):
        list(read_pairs(CorpusSettings(pairs=tmp_path / "a.json"), "train"))


def test_own_files_replace_a_presets_data_set(tmp_path):
    (tmp_path / "de").write_text("Hund\n\n")
    (tmp_path / "en").write_text("dog\ncat\n")
    own = CorpusSettings(dataset="cmudict", source=tmp_path / "de", target=tmp_path / "en")
    assert list(read_pairs(own, "train")) == [("Hund", "dog"), ("", "cat")]
    assert read_pairs(own, "validation") is None
    valid = CorpusSettings(valid_source=tmp_path / "de", valid_target=tmp_path / "en")
    assert next(read_examples(valid, "validation")) == ("Hund", ["dog"])
    assert read_pairs(valid, "train") is None


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"valid_source": "a"}, "both valid_source and valid_target"),
        ({"source": "a", "target": "b", "pairs": "c"}, "not both"),
    ],
)
def test_contradictory_settings(values, message):
    with pytest.raises(InputError, match=message):
        CorpusSettings.parse(values)


@pytest.mark.slow
def test_tatoeba_keeps_its_first_row(public_data):
    pairs = list(read_pairs(CorpusSettings(pairs=public_data / "tatoeba/eng-deu.tsv.gz"), "train"))
    assert (len(pairs), pairs[0]) == (169_197, ("Hi.", "Hallo!"))
