import json
import operator
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxgen.constraints import JsonSchema, Speller, compile_constraints
from jaxgen.constraints.json_scalars import FORMATS, as_json, number_acceptor
from jaxgen.constraints.machines import intersect
from jaxgen.errors import InputError
from jaxgen.generation.constraint_settings import constraints_from
from jaxgen.runs.digest import digest
from tests.constraints.schemas import EXAMPLES, NUMBER, TEXT, WHOLE, Owner, array, check, record
from tests.constraints.walking import arcs

END = 256
BYTES = Speller([*(bytes([n]) for n in range(END)), b""], END, drops_opening_space=False)
QUICK = "lengths", "quoting-pattern", "odd-keys", "tuple", "pydantic"


def tables_for(schema):
    return compile_constraints([JsonSchema(schema)], BYTES).tables


def accepts(tables, text):
    state = tables.starts[0]
    for token in *text.encode(), END:
        state = arcs(tables, state, tables.targets)[token]
    return tables.distances[state] == 0


def random_text(tables, random, spare):
    """Each state that can come next is as likely as any other, so that strings soon end."""
    state, tokens = tables.starts[0], []
    limit = tables.distances[state] + spare
    while END not in tokens:
        targets = arcs(tables, state, tables.targets)
        state = random.choice(np.unique(targets[tables.distances[targets] < limit - len(tokens)]))
        tokens.append(random.choice(np.flatnonzero(targets == state)))
    return bytes(tokens[:-1]).decode()


@pytest.mark.parametrize(
    "name", [n if n in QUICK else pytest.param(n, marks=pytest.mark.contract) for n in EXAMPLES]
)
def test_a_schema_allows_its_example_and_only_valid_texts(name):
    schema, example = EXAMPLES[name]
    tables, random = tables_for(schema), np.random.default_rng(0)
    assert accepts(tables, as_json(example))
    for spare in range(0, 200, 10):
        check(random_text(tables, random, spare), schema)


_COMPARISONS = {
    "minimum": operator.ge,
    "maximum": operator.le,
    "exclusiveMinimum": operator.gt,
    "exclusiveMaximum": operator.lt,
}


@given(st.dictionaries(st.sampled_from(list(_COMPARISONS)), st.integers(-1200, 1200), max_size=2))
def test_bounds_allow_exactly_the_numbers_within_them(hundredths):
    bounds = {keyword: n / 100 for keyword, n in hundredths.items()}
    machine = intersect([number_acceptor(bounds, is_integer=False)])
    for n in {*range(-1300, 1300, 50), *(n + d for n in hundredths.values() for d in (-1, 0, 1))}:
        for text in f"{n / 100:g}", f"{n / 100:.3f}":
            state = machine.start
            for character in text:
                state = machine.targets[state, machine.column_of(ord(character))]
                if state < 0:
                    break
            expected = all(_COMPARISONS[key](n, bound) for key, bound in hundredths.items())
            assert (state >= 0 and machine.final_costs[state] < np.inf) == expected, text


def test_spaces_and_digits_cannot_run_on():
    tables = tables_for(array(NUMBER))
    assert accepts(tables, f"[{'1' * 15}, 0.{'1' * 14}]")
    for text in f"[{'1' * 16}]", f"[0.{'1' * 15}]", "[1,  2]", "[1,\n2]", "[1] ", "[1e+999]":
        assert not accepts(tables, text)


def test_dates_are_those_of_the_calendar():
    days = np.datetime_as_string(np.arange("1899", "2002", dtype="datetime64[D]"))
    candidates = (
        f"{year}-{month:02}-{day:02}"
        for year in range(1899, 2002)
        for month in range(14)
        for day in range(33)
    )
    assert list(filter(re.compile(FORMATS["date"]).fullmatch, candidates)) == days.tolist()


@pytest.mark.parametrize(
    ("schema", "message"),
    [
        (record(a=array(TEXT, uniqueItems=True)), "'uniqueItems' at #/properties/a cannot"),
        (WHOLE | {"multipleOf": 3}, "'multipleOf' at #"),
        ({"not": TEXT}, "'not' at #"),
        ({"patternProperties": {"a": TEXT}}, "'patternProperties'"),
        (TEXT | {"maxlength": 3}, "'maxlength'"),
        (TEXT | {"format": "colour"}, "'format' .* for 'colour'"),
        (TEXT | {"pattern": "(?=a)"}, "'pattern' .* lookaround"),
        ({"oneOf": [WHOLE, NUMBER]}, "'oneOf' .* Use anyOf"),
        (record("next", next={"$ref": "#"}), "recursive"),
        ({"$ref": "other.json"}, "'other.json' is no schema in this file"),
        ({"$ref": "#/title", "title": "a"}, "is no schema in this file"),
        ({"type": "text"}, "at #/type"),
        (WHOLE | {"minimum": 1.2, "maximum": 1.8}, "no value fits"),
        (record(a=TEXT | {"format": "date", "maxLength": 9}), "no value fits"),
        ({"const": {1, 2}}, "is not JSON"),
    ],
)
def test_what_cannot_be_enforced_is_refused_by_name(schema, message):
    with pytest.raises(InputError, match=message):
        JsonSchema(schema)


def test_a_vocabulary_that_cannot_write_the_schema_is_refused(speller):
    with pytest.raises(InputError, match=re.escape("vocabulary has no '\"', ':', '{', '}'")):
        compile_constraints([JsonSchema(record(a=TEXT))], speller)


def test_a_file_a_dictionary_and_a_model_are_known_by_their_content(tmp_path):
    path, schema = tmp_path / "owner.json", Owner.model_json_schema()
    path.write_text(json.dumps(schema, indent=2, ensure_ascii=False), "utf-8-sig")
    forms = path, str(path), schema, Owner
    assert len({digest(constraints_from({"json_schema": each})) for each in forms}) == 1
    path.write_text("{}")
    assert digest(JsonSchema(path)) != digest(JsonSchema(Owner))
    path.write_text("{'type': 'string'}")
    with pytest.raises(InputError, match=r"owner\.json is not JSON: .* line 1 column 2"):
        JsonSchema(path)
