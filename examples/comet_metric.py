"""COMET (Rei et al. 2022) as a metric and as MBR's utility. It needs `pip install unbabel-comet`.

    jaxgen evaluate out.en --ref test.en --source test.de --metric examples/comet_metric.py:comet
    jaxgen generate RUN -i test.de --decoder mbr -s samples=8 \
        -s utility=examples/comet_metric.py:comet

This has been tested against a mock of the package only, and never run with a real COMET model.
"""

import functools
from statistics import fmean

from comet import download_model, load_from_checkpoint


def comet(outputs, references, sources, model="Unbabel/wmt22-comet-da", gpus=0):
    """Each output's score, as the mean over its references."""
    triples = [
        {"src": source, "mt": output, "ref": reference}
        for output, own, source in zip(outputs, references, sources, strict=True)
        for reference in own
    ]
    found = load(model).predict(triples, batch_size=16, gpus=gpus, progress_bar=False)
    scores = iter(found.scores)
    return [fmean(next(scores) for _ in own) for own in references]


@functools.cache
def load(model):
    return load_from_checkpoint(download_model(model))
