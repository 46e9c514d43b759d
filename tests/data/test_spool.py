"""What is held out, and what tells one corpus from another."""

import hashlib
import io
import zlib

import pytest

from jaxgen.data.corpus import CorpusSettings
from jaxgen.data.spool import Past, Spool
from jaxgen.errors import InputError

PAIRS = [(f"Satz {number}", f"sentence {number}") for number in range(2000)]


def spooled(pairs, validation=None, past=None):
    return Spool(pairs, validation, io.BytesIO(), past or Past())


def test_the_sources_with_the_lowest_hashes_are_held_out_with_all_their_pairs():
    pairs = PAIRS + [(f" {source}", "again") for source, _ in PAIRS]
    corpus = spooled(pairs)
    lowest = sorted((source for source, _ in PAIRS), key=lambda text: zlib.crc32(text.encode()))
    assert corpus.validation == [pair for pair in pairs if pair[0].strip() in lowest[:100]]
    assert sorted([*corpus.pairs(), *corpus.validation]) == sorted(pairs)


def test_a_part_of_the_parents_corpus_holds_out_only_what_the_parent_did():
    parent = spooled(PAIRS)
    child = spooled(PAIRS[::3], past=Past(parent.trained_on))
    assert len(child.validation) > 20
    assert set(child.validation) <= set(parent.validation)
    resumed = spooled(PAIRS[::3], past=Past(child.trained_on))
    assert resumed.checksums == child.checksums
    grandchild = spooled(PAIRS[::2], past=Past(child.trained_on))
    assert not set(grandchild.validation) & {*parent.pairs(), *child.pairs()}


def test_a_new_corpus_is_split_as_if_there_were_no_parent():
    past = Past(spooled(PAIRS[:1000]).trained_on)
    assert spooled(PAIRS[1000:], past=past).validation == spooled(PAIRS[1000:]).validation


def test_if_the_parent_met_every_source_its_validation_data_is_used(file):
    sources = spooled(PAIRS, [("neu", "new")]).trained_on
    corpus = CorpusSettings(valid_pairs=file(b"de,en\nneu,new\n", "valid.csv"))
    assert spooled(PAIRS[:50], past=Past(sources, corpus)).validation == [("neu", "new")]
    with pytest.raises(InputError, match=r"trained on all these.*valid_pairs"):
        spooled(PAIRS[:50], past=Past(sources))


def test_training_pairs_never_stand_in_for_validation(caplog):
    with pytest.raises(InputError, match="none can be held out"):
        spooled([("a", "b"), ("a", "c")])
    corpus = spooled([("a", "b")] * 50 + [("c", "d")] * 50)
    assert len(corpus.validation) == 50
    assert not set(corpus.validation) & set(corpus.pairs())
    assert "training" not in caplog.text
    other = PAIRS[0][0], "another target"
    given = spooled(PAIRS, [*PAIRS[:10], ("neu", "new"), other])
    assert given.validation == [("neu", "new"), other]
    assert "Left out 10 validation pairs" in caplog.text
    child = spooled(PAIRS[10:], [PAIRS[0], ("neu", "new")], past=Past(given.trained_on))
    assert child.validation == [("neu", "new")]


def test_a_resumed_run_leaves_out_the_validation_pairs_that_it_did_at_first():
    validation = [PAIRS[0], (PAIRS[1500][0], "another target"), ("neu", "new")]
    child = spooled(PAIRS[1000:], validation, Past(spooled(PAIRS[:1000], PAIRS[-1:]).trained_on))
    resumed = spooled(PAIRS[1000:], validation, Past(child.trained_on))
    assert child.validation == resumed.validation == [("neu", "new")]


def test_validation_on_the_training_data_alone_is_called_so(caplog):
    assert spooled(PAIRS, PAIRS[:10]).validation == PAIRS[:10]
    assert "The validation data is training data" in caplog.text


def test_text_is_kept_untouched_and_white_space_has_its_own_checksum():
    pairs, validation = [("fu\u0308r\tsie", "a:\n  b")], [("c", "d")]
    corpus = spooled(pairs, validation)
    assert list(corpus.pairs()) == pairs
    assert corpus.checksums["training"] == hashlib.sha256("für sie\ta: b\n".encode()).hexdigest()
    assert corpus.checksums == spooled([("für\tsie", "a:\n  b")], validation).checksums
    assert corpus.checksums != spooled([("für\tsie", "a:\n b")], validation).checksums
