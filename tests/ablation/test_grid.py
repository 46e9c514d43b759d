import contextlib
import csv
import io
import itertools
import json
import re
import shlex

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from jaxgen import InputError, decoding
from jaxgen.ablation.flags import parse_lists
from jaxgen.ablation.grid import expand, find_setting, read_grid


def labels(grid):
    return [setting.label for setting in expand(grid)]


def test_flags_give_every_combination_and_each_decoder_takes_its_own_keys():
    grid = read_grid(None, ["greedy,beam", "sample"], ["width=1, 5", "alpha=0,.5", "seed=1,2"])
    assert labels(grid) == [
        "greedy",
        *(f"beam width={width} alpha={alpha}" for width in (1, 5) for alpha in (0, 0.5)),
        "sample seed=1",
        "sample seed=2",
    ]
    assert [setting.seed(7) for setting in expand(grid)] == [0] * 5 + [1, 2]


def test_yaml_has_blocks_and_flags_replace_its_keys(tmp_path):
    (path := tmp_path / "grid.yaml").write_text(
        "min_length: 9\ngreedy:\nbeam:\n  - {width: [2, 3]}\n  - {rule: t5x, alpha: 6e-1}\n"
    )
    assert labels(read_grid(path, [], ["min_length=1"])) == [
        "greedy min_length=1",
        "beam min_length=1 width=2",
        "beam min_length=1 width=3",
        "beam min_length=1 rule=t5x alpha=0.6",
    ]


def test_values_may_be_quoted_repeated_null_or_any_sequence():
    grid = read_grid(None, [], ['prefix="yes, no",007', "prefix=null"])
    assert labels(grid) == ["beam prefix=yes, no", "beam prefix=007", "beam"]
    assert labels({"alpha": [1, "1.0", 1.0]}) == ["beam alpha=1"]
    assert len(expand({"alpha": np.linspace(0, 1, 3), "width": range(1, 3)})) == 6
    assert labels({}) == labels({"decoder": None}) == ["beam"]
    assert labels({"mine": decoding.Beam(width=2), "greedy": {}}) == ["mine", "greedy"]


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        ({"widht": 1}, "Unknown beam setting 'widht'. Did you mean 'width'"),
        ({"decoder": "baem"}, "Did you mean 'beam'"),
        ({"baem": {"width": 1}}, "Unknown decoder 'baem'"),
        ({"decoder": "greedy", "width": 2}, "Unknown greedy setting 'width'"),
        ({"width": []}, "'width' has no values"),
        ({"width": [[1, 2]]}, "plain list"),
        ({"beam": "5"}, "'beam' must hold 'key: values'"),
        ({"width": range(10**9), "alpha": range(10**9)}, "over 1,000 settings"),
    ],
)
def test_a_bad_grid_is_refused(grid, message):
    with pytest.raises(InputError, match=message):
        expand(grid)


@pytest.mark.parametrize(
    "text",
    ["[a-z ]{1,40}", "(a,b|c)[,;]", '{"enum": ["a}", "b"], "type": "string"}', "a b", 'say "no"'],
)
def test_a_comma_in_brackets_parts_nothing(text):
    assert read_grid(None, [], [f"regex={text}"]) == {"regex": [text]}


@pytest.mark.parametrize(
    "flag",
    ["regex=a,b", r"regex=\d+,\d+", "prefix=Yes, a", "phrases=1,000", 'regex="[^"]*"', "x=a b,c"],
)
def test_text_that_could_be_one_value_or_two_is_refused_with_a_remedy_that_works(flag):
    with pytest.raises(InputError, match="one value or several") as refusal:
        parse_lists([flag])
    (remedy,) = shlex.split(re.search("quote it: -s (.*). For", str(refusal.value))[1])
    key, _, text = flag.partition("=")
    assert parse_lists([remedy]) == {key: [text]}


@pytest.mark.parametrize("flag", ["width=1,,2", "width="])
def test_an_empty_value_is_refused(flag):
    with pytest.raises(InputError, match="empty value"):
        read_grid(None, [], [flag])


AXES = st.dictionaries(
    st.sampled_from(["width", "alpha", "min_length", "patience"]),
    st.lists(st.integers(0, 20), min_size=1, max_size=4),
)
NAMES = st.sampled_from(["decoder", "beam", "greedy", "sample", "width", "seed", "alpha", "1", ""])
TREES = st.recursive(
    NAMES | st.none() | st.floats() | st.integers() | st.booleans(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(NAMES, inner, max_size=3),
    max_leaves=8,
)


@given(AXES)
def test_flags_a_file_and_a_dictionary_give_each_combination_once(tmp_path_factory, axes):
    combinations = dict.fromkeys(itertools.product(*axes.values()))
    expected = [" ".join(["beam", *map("{}={}".format, axes, each)]) for each in combinations]
    (path := tmp_path_factory.getbasetemp() / "grid.yaml").write_text(json.dumps(axes))
    flags = [f"{key}={','.join(map(str, values))}" for key, values in axes.items()]
    assert labels(axes) == labels(read_grid(path)) == labels(read_grid(None, [], flags)) == expected


@given(st.lists(st.text(st.sampled_from('a ,"=ü\\;'), min_size=1), min_size=1, max_size=4))
def test_any_quoted_texts_come_through_a_flag(texts):
    csv.writer(line := io.StringIO(), quoting=csv.QUOTE_ALL, lineterminator="").writerow(texts)
    assert read_grid(None, [], [f"prefix={line.getvalue()}"]) == {"prefix": texts}


@given(st.dictionaries(NAMES, TREES, max_size=3), NAMES, st.text(st.sampled_from('1,"\r\n\0 .e-')))
@example({}, "width", "1\r2")
@example({}, "width", "1" * 200_000)
def test_any_grid_and_any_flag_are_read_or_refused(grid, key, text):
    with contextlib.suppress(InputError):
        assert all(label.split()[0] in ("beam", "greedy", "sample") for label in labels(grid))
    with contextlib.suppress(InputError):
        assert labels(read_grid(None, [], [f"{key}={text}"]))


def test_a_baseline_must_fit_one_setting():
    settings = expand({"decoder": ["greedy", "beam"], "width": [1, 5], "alpha": [0, 1]})
    assert find_setting(settings, "greedy") == 0
    assert find_setting(settings, "alpha=1.0,width=5") == 4
    for description, count in ("width=5", 2), ("width=7", 0):
        with pytest.raises(InputError, match=f"fits {count} of"):
            find_setting(settings, description)


def test_a_seed_goes_to_whatever_is_random():
    grid = {"decoder": "hill-climb", "start": ["beam", "sample"]}
    assert [setting.seed(7) for setting in expand(grid)] == [0, 7]
    assert [setting.seed(7) for setting in expand(grid | {"seed": [1, 2]})] == [0, 1, 2]
    assert [each.seed(7) for each in expand({"mbr": {"sampler": ["sample", "beam"]}})] == [7, 0]


def test_with_no_decoder_named_it_is_the_models_own_if_the_keys_fit():
    grids = {}, {"min_length": 2}, {"width": 2}, {"top_p": 0.5}
    found = [expand(grid, "greedy")[0].name for grid in grids]
    assert found == ["greedy", "greedy", "beam", "sample"]


class Bonus(decoding.Processor):
    bonus: float = 0.0


class Mine(decoding.Greedy):
    level: int = 1


def test_the_fields_of_users_parts_are_keys_where_those_parts_are():
    for mine, bonus in (Mine, Bonus), (f"{__name__}:Mine", f"{__name__}:Bonus"):
        grid = {
            "decoder": ["greedy", mine],
            "level": 2,
            "processors": [None, bonus],
            "bonus": [1, 2],
        }
        assert [label.replace(f"{__name__}:", "") for label in labels(grid)] == [
            f"{decoder}{rest}"
            for decoder in ("greedy", "Mine level=2")
            for rest in ("", " processors=Bonus bonus=1", " processors=Bonus bonus=2")
        ]


def test_objects_show_their_fields_and_none_is_lost():
    grid = {"decoder": [Mine(), Mine(level=3)], "processors": Bonus(bonus=0.5)}
    assert labels(grid) == [f"Mine {own}processors=Bonus(bonus=0.5)" for own in ("", "level=3 ")]
    assert expand({"own": Mine(level=3)})[0].values == {"decoder": "own", "level": 3}
    with pytest.raises(InputError, match="both called"):
        expand({"mbr": {"utility": [lambda a, b: 1, lambda a, b: 2]}})
