import itertools

import pytest

from jaxgen.data.spool import spool
from jaxgen.runs.folder import RunFolder
from jaxgen.training.configure import configure
from jaxgen.training.defaults import resolve_defaults


@pytest.mark.parametrize(
    ("target", "sources", "size", "expected"),
    [
        ("this is sentence number {}", 99, None, ("bleu", "loss")),
        ("this is sentence number {}", 100, None, ("bleu", "metric")),
        ("this is sentence number {}", 100, 20, ("bleu", "loss")),
        ("word{}", 100, None, ("accuracy", "metric")),
    ],
)
def test_the_metric_suits_the_targets_and_chooses_only_on_enough_sources(
    target, sources, size, expected, tmp_path
):
    for name, numbers in {"train": range(-50, 0), "valid": [*range(sources), 0, 1]}.items():
        (tmp_path / f"{name}.tsv").write_text(
            "".join(f"s {n}\t{target.format(n)}\n" for n in numbers)
        )
    files = {
        "pairs": tmp_path / "train.tsv",
        "valid_pairs": tmp_path / "valid.tsv",
        "header": False,
    }
    config = configure(None, {"data": files, "validation.size": size})
    with spool(config.data) as corpus:
        found = resolve_defaults(config, corpus, RunFolder(tmp_path / "run")).validation
    assert (found.metric, found.select_by) == expected


@pytest.mark.parametrize(
    ("target", "settings", "expected"),
    [
        (" ".join, {}, ("monotonic", False)),
        ("{}ed".format, {}, ("monotonic", True)),
        ("{}ed".format, {"model.copy_source": False}, ("monotonic", False)),
        ("{}ed".format, {"model.input_feeding": "true"}, ("bilinear", False)),
        ("{}ed".format, {"model.attention": "none"}, ("none", False)),
    ],
)
def test_words_get_monotonic_attention_and_copy_if_that_helps(target, settings, expected, tmp_path):
    words = ["".join(letters) for letters in itertools.permutations("abcdefghij", 3)]
    config = configure(None, settings)
    with spool(config.data, given={"train": [(w, target(w)) for w in words]}) as corpus:
        found = resolve_defaults(config, corpus, RunFolder(tmp_path))
    assert (found.model.attention, found.model.copy_source) == expected
    assert found.model.joint_vocabulary == expected[1]
