import numpy as np

from jaxgen import decoding
from jaxgen.constraints import Regex
from jaxgen.generation.mbr_utilities import TextUtility
from jaxgen.models.lstm.settings import ModelSettings
from jaxgen.runs.fingerprint import fingerprint


def test_equal_contents_agree_however_they_were_written():
    assert fingerprint(decoding.Beam()) == fingerprint(decoding.Beam(width=5, alpha=1))
    assert fingerprint(ModelSettings()) == fingerprint(ModelSettings.parse(ModelSettings().flat()))
    shared = [1]
    assert fingerprint(shared, shared, {"a", "b"}) == fingerprint([1], [1], {"b", "a"})
    assert fingerprint(decoding.MBR(utility=TextUtility())) == fingerprint(
        decoding.MBR(utility=TextUtility("chrf"))
    )


def test_any_difference_shows():
    weights = np.zeros(10_000, np.float32)
    nudged = weights.copy()
    nudged[5000] = 1e-30
    values = [
        *(weights, nudged, weights.reshape(100, 100), weights.view(np.int32)),
        *(ModelSettings(reverse_source=flag) for flag in (False, True)),
        *(decoding.Beam(), decoding.Beam(alpha=0.9), decoding.Beam(rule="fairseq")),
        *(decoding.Beam(processors=(Regex(pattern),)) for pattern in "ab"),
        *(decoding.MBR(utility=TextUtility(name)) for name in ("chrf", "bleu")),
    ]
    assert len(set(map(fingerprint, values))) == len(values)


def test_a_callers_own_code_never_matches():
    decoder = decoding.MBR(utility=TextUtility(lambda candidates, references: 0))
    assert fingerprint(decoder) != fingerprint(decoder)
