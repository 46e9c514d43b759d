import math
import pickle

import kaldifst
import numpy as np
import pytest

from jaxgen import decoding
from jaxgen.constraints import Regex, Transducer, compile_constraints
from jaxgen.errors import InputError
from tests.constraints.walking import EOS, PIECES, accepted, spelt

LEXICON = """\
0 0 ein a 0.5
0 0 ein <eps> 2
0 0 Hund ab 0.25
0 1 Hund b 1
1 0 <eps> b. -0.5
0 0 <unk> ü 3
0 0.125
"""


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "t.fst").write_bytes(text.encode())
        return Transducer.read(tmp_path / "t.fst", **options)

    return read


def lattice(speller, source, *constraints):
    """Each output's cost, which must be the same in every split."""
    costs = {}
    tables = compile_constraints(constraints, speller, [source]).tables
    for tokens, cost in accepted(tables, 8).items():
        assert costs.setdefault(spelt(tokens), cost) == pytest.approx(cost, abs=1e-4)
    return pytest.approx(costs, abs=1e-4)


def test_the_lattice_of_a_worked_example(speller, read):
    expected = {"a ab": 0.875, "a b b.": 1.125, "ab": 2.375, "b b.": 2.625}
    assert lattice(speller, " ein  Hund", read(LEXICON)) == expected
    assert lattice(speller, "Katze ein", read(LEXICON)) == {"ü a": 3.625, "ü": 5.125}
    assert lattice(speller, "ein Hund", read(LEXICON), Regex("b.*")) == {"b b.": 2.625}


def test_a_transducer_can_be_pickled(speller, read):
    assert lattice(speller, "ein", pickle.loads(pickle.dumps(read("0 0 ein a 2\n0")))) == {"a": 2}


def test_characters_and_a_source_with_no_path(speller, read):
    swap = read("0 0 a b\n0 0 b a 1\n0 0 <space> <space>\n0", units="characters")
    assert lattice(speller, "ab a", swap) == {"ba b": 1}
    assert lattice(speller, "ac", swap) == {}


def test_a_loop_that_reads_nothing_keeps_its_costs(speller, read):
    loop = read("0 0 <eps> ü 1\n0 1 x b 2\n1", units="characters")
    found = lattice(speller, "x", loop, Regex("(üü)*ü(b)"))
    assert found == {"ü" * n + "b": n + 2 for n in (1, 3, 5, 7)}


def test_a_file_as_fstprint_writes_it_on_windows(speller, read, tmp_path):
    (tmp_path / "t.syms").write_text("<epsilon>\t0\nx\t1\nab\t2\n")
    text = "\ufeff7\t3\t1\t2\t1.5\r\n\r\n7\t3\t1\t1\tInfinity\r\n3\t4\t0\t0\r\n4\r\n"
    assert lattice(speller, "x", read(text, symbols=tmp_path / "t.syms")) == {"ab": 1.5}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0 1 a\n1", "t.fst, line 1: not OpenFst text"),
        ("0 1 a b\nend", "line 2: not OpenFst text"),
        ("0 1 a b 0,5\n1", "line 1: the cost '0,5'"),
        ("0 1 a b nan\n1", "line 1: the cost"),
        ("0 1 a b", "no final state"),
        ("0 1 <eps> a 1\n1 0 <eps> b -2\n1", "negative cost on a loop"),
    ],
)
def test_a_bad_file_is_refused_with_its_line(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def random_graph(rng, words):
    lines = [f"{state} {rng.uniform(0, 2):.4f}" for state in range(3)]
    for source, read in np.ndindex(3, 2):
        for written in rng.choice(len(words), 3, replace=False):
            arc = f"{source} {rng.integers(3)} {read + 1} {written} {rng.uniform(-1, 4):.4f}"
            lines.append(arc)
    return "\n".join(lines[3:] + lines[:3])


@pytest.mark.parametrize(
    "search", [decoding.Greedy, pytest.param(decoding.AStar, marks=pytest.mark.slow)]
)
def test_with_no_weight_on_the_model_search_finds_openfsts_shortest_path(
    speller, read, tmp_path, search
):
    rng = np.random.default_rng(0)
    words = ["<eps>", "a", "b", "ab", "ü", "b."]
    (tmp_path / "t.syms").write_text("".join(f"{w} {n}\n" for n, w in enumerate(words)))
    graph = random_graph(rng, words)
    sources = rng.integers(1, 3, (12, 4)).tolist()
    transducer = read(graph, symbols=tmp_path / "t.syms", model_weight=0)
    texts = [" ".join(words[label] for label in source) for source in sources]
    automaton = compile_constraints([transducer], speller, texts)

    model = decoding.FunctionModel(
        rng.normal(size=(len(PIECES),) * 2).astype("f"),
        init=lambda table, source: (None, None),
        step=lambda table, memory, state, token, position: (table[token], None),
        bos_id=1,
        eos_id=EOS,
    )
    raw = {"alpha": 0} if search is decoding.AStar else {}
    decoder = search(max_length=14, processors=(automaton,), **raw)
    found = decoding.decode(decoder, model, np.zeros(len(sources)))

    assert search is decoding.Greedy or found.certified.all()
    for row, source in enumerate(sources):
        paths = kaldifst.compose(kaldifst.make_linear_acceptor(source), kaldifst.compile(graph))
        _, _, labels, cost = kaldifst.get_linear_symbol_sequence(kaldifst.shortest_path(paths))
        tokens = found.tokens[row, 0, : found.lengths[row, 0] - 1].tolist()
        assert spelt(tokens) == " ".join(words[label] for label in labels)
        assert found.scores[row, 0] == pytest.approx(-cost.value, abs=1e-4)
        assert -math.inf < found.log_probs[row, 0] < 0
