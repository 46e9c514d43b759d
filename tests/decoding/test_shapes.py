"""The shapes in the annotations of `decoding` are true. Run as a script, this checks them."""

import subprocess
import sys

import beartype
import pytest


@pytest.mark.contract
def test_every_decoder_and_processor_keeps_to_its_annotations(pytestconfig):
    subprocess.run([sys.executable, "-m", __name__], cwd=pytestconfig.rootpath, check=True)


def check_arrays(function):
    """mypy checks the other annotations."""
    hints = function.__annotations__.items()
    function.__annotations__ = {name: hint for name, hint in hints if "jaxtyping" in repr(hint)}
    return beartype.beartype(function)


def trace_everything():
    import jax
    import jaxtyping

    with jaxtyping.install_import_hook("jaxgen.decoding", f"{__name__}.check_arrays"):
        from jaxgen import decoding
        from tests.decoding.test_contract import (
            DECODERS,
            LIMITS,
            MODELS,
            sources_for,
            with_processors,
        )

    with pytest.raises(jaxtyping.TypeCheckError):
        decoding.arrays.top_k(jax.numpy.zeros(3), 1)

    def trace(decoder, model, **options):
        def search(decoder, model, sources, limits):
            given = {"key": jax.random.key(0), "ids": limits, "limits": limits}
            return decoding.decode(decoder, model, sources, **given, **options)

        jax.eval_shape(search, with_processors(decoder), model, sources_for(model), LIMITS)

    for decoder in DECODERS.values():
        trace(decoder, MODELS["table"](0))
    terms = decoding.WordReward(reward=1), decoding.Coverage(weight=1)
    beam = decoding.Beam(terms=(*terms, decoding.SquaredSurprisal(weight=1)))
    trace(beam, MODELS["encoder-decoder"](0), slots=2, token_log_probs=True, attention=True)
    trace(decoding.BeamAlphas(beam=beam, alphas=[0.0, 1.0]), MODELS["ensemble"](0))
    trace(decoding.BeamTrace(beam=beam), MODELS["table"](0))


if __name__ == "__main__":
    trace_everything()
