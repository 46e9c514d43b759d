"""A run on lemmas and tags, with decoding defaults of its own."""

import json
import shutil
from pathlib import Path

import pytest

import jaxgen
from jaxgen import InputError, decoding
from jaxgen.data.corpus import CorpusSettings
from jaxgen.data.sources import split_columns
from jaxgen.data.spool import spool
from jaxgen.data.texts import check_pairs
from jaxgen.generation.decoders import check_run_defaults, make_decoder
from jaxgen.generation.files import generate_file
from jaxgen.runs.folder import RunFolder
from jaxgen.training.configure import configure
from jaxgen.training.defaults import resolve_defaults

STORED = Path(__file__).parents[1] / "runs/stored/format-3"
STEMS = [a + b + c for a in "bdklm" for b in "aäeo" for c in "nrst"]
ENDINGS = {"N;SG": "", "N;PL": "en", "N;GEN;SG": "es"}
PAIRS = [((stem, tags), stem + ending) for stem in STEMS for tags, ending in ENDINGS.items()]
SETTINGS = {
    "model": {"embedding_size": 16, "hidden_size": 32, "copy_source": True},
    "training": {"epochs": 20, "shapes": 1, "keep_checkpoints": 1, "precision": "float32"},
    "validation.every": 20,
    "decoding": {"width": 3, "alpha": 0.5, "min_length": 2},
}


@pytest.fixture(scope="module")
def generator():
    return jaxgen.load(STORED / "run")


def resolved(pairs, folder, **settings):
    config = configure(None, settings)
    with spool(config.data, given={"train": check_pairs(pairs, "pairs")}) as corpus:
        return resolve_defaults(config, corpus, RunFolder(folder))


def test_pronunciation_gets_characters_symbols_and_accuracy(tmp_path):
    config = resolved([(stem, " ".join(f"{stem}ə".upper())) for stem in STEMS], tmp_path)
    found = config.vocabulary
    assert (found.source_kind, found.target_kind) == ("char", "symbol")
    assert (found.decompose_source, found.decompose_target) == (True, False)
    assert config.validation.metric == "accuracy"
    assert (config.decoding.alpha, config.decoding.min_length) == (0, 1)


def test_korean_targets_and_so_joint_vocabularies_are_decomposed(tmp_path):
    pairs = [
        ((chr(0xAC00 + 30 * n) + "다", "V;PST"), chr(0xAC14 + 30 * n) + "어") for n in range(40)
    ]
    found = resolved(pairs, tmp_path, model={"copy_source": True}).vocabulary
    assert (found.decompose_source, found.decompose_target) == (True, True)
    assert (found.target_kind, found.columns) == ("char", "text,tags")


def test_a_held_out_source_is_all_its_columns():
    pairs = check_pairs([*PAIRS, *((source, "other") for source, _ in PAIRS)], "pairs")
    with spool(CorpusSettings(), given={"train": pairs}) as corpus:
        held, trained = ({one for one, _ in part} for part in (corpus.validation, corpus.pairs()))
    assert len(corpus.validation) == 2 * len(held) and not held & trained
    assert {split_columns(one, 2)[1] for one in held} <= ENDINGS.keys()


def test_pairs_must_agree_in_their_columns(tmp_path):
    with pytest.raises(InputError, match=r"pair 2: .* has 3 columns"):
        resolved([(("a", "N"), "a"), (("b", "N", "x"), "b")], tmp_path)


def test_tuples_tabs_and_a_tables_columns_are_the_same_sources(generator, tmp_path):
    table = tmp_path / "test.tsv"
    table.write_text("där\tdären\tN;PL\n\t\t\nkos\tkoses\tN;GEN;SG\n", "utf-8")
    decoder = generator.default_decoder()
    generate_file(generator, table, tmp_path / "out", decoder, source_column=["1", "3"])
    expected = ["dären", "", "koses"]
    assert (tmp_path / "out").read_text("utf-8").splitlines() == expected
    assert generator.generate([("där", "N;PL"), "", "kos\tN;GEN;SG"]) == expected


def test_an_unseen_tag_is_only_counted(generator, caplog):
    assert generator.generate([("kos", "N;DU")])[0].startswith("k")
    assert "1 of 1 lines" in caplog.text


@pytest.mark.parametrize("source", ["kos", ("kos", "N", "PL"), "kos\tkos\tN;SG"])
def test_the_wrong_number_of_columns_is_refused(generator, source):
    with pytest.raises(InputError, match=r"line 2: .* but the model reads 2"):
        generator.generate([("kos", "N;SG"), source])


def test_a_run_of_one_column_refuses_two():
    with pytest.raises(InputError, match="has 2 columns, but the model reads 1"):
        jaxgen.load(STORED.with_name("format-1") / "run").generate([("der", "Hund")])


def test_a_runs_decoding_defaults_yield_to_the_caller_and_to_another_decoder(generator):
    own, wider = (make_decoder(None, given, generator) for given in ({}, {"width": "8"}))
    assert (own.width, own.alpha, wider.width, wider.alpha) == (3, 0.5, 8, 0.5)
    assert make_decoder(None, {"alpha": None}, generator).alpha == decoding.Beam().alpha
    sample = make_decoder("sample", {}, generator)
    assert [each.length for each in sample.processors] == [2]


def test_decoding_defaults_may_change_on_a_finished_run(tmp_path):
    run = shutil.copytree(STORED / "run", tmp_path / "run")
    changes = {"decoding.width": 7, "decoding.min_length": None, "decoding.max_length": 9}
    jaxgen.train(out=run, pairs=PAIRS, settings=changes)
    loaded = jaxgen.load(run)
    assert loaded.defaults == {"width": 7, "alpha": 0.5, "max_length": 9}
    assert loaded.limit(loaded.default_decoder(), 100) == 9


@pytest.mark.parametrize("setting", ["decoder=mine.py:Mine", "processors=a.py:B", "fusion=a.py:B"])
def test_decoding_defaults_name_no_code(setting):
    with pytest.raises(InputError, match=f"decoding.{setting.partition('=')[0]}"):
        configure(None, dict([f"decoding.{setting}".split("=")]))


@pytest.mark.parametrize("defaults", [{"width": 0}, {"top_p": 0.9}, {"rule": "mine"}])
def test_decoding_defaults_are_checked_before_training(defaults):
    with pytest.raises(InputError, match=rf"decoding.*{next(iter(defaults))}"):
        check_run_defaults(defaults)


@pytest.mark.slow
def test_training_reads_the_tags(tmp_path):
    generator = jaxgen.load(jaxgen.train(SETTINGS, out=tmp_path, pairs=PAIRS))
    expected = json.loads((STORED / "expected.json").read_text("utf-8"))
    assert generator.generate(list(expected)) == [text for text, _ in expected.values()]
