"""A metric that reads the sources: are an output's numbers those of its source?

    jaxgen evaluate out.en --ref test.en --source test.de \
        --metric examples/source_metric.py:numbers_kept
    jaxgen generate RUN -i test.de --decoder mbr -s utility=examples/source_metric.py:numbers_kept

The same name serves as `validation.metric` in training, and as a metric in `ablate` and `sweep`.
"""

import re
from collections import Counter


def numbers_kept(outputs, references, sources, beta=1.0):
    """Each output's F-score, from 0 to 100, against the numbers of its source.

    `beta` is a field: with `numbers_kept(beta=2)`, a lost number costs more than an invented one.
    """
    scores = []
    for output, source in zip(outputs, sources, strict=True):
        said, given = numbers_in(output), numbers_in(source)
        most = said.total() + beta**2 * given.total()
        scores.append(100 * (1 + beta**2) * (said & given).total() / most if most else 100.0)
    return scores


def numbers_in(text):
    """Languages differ in their separators, so 1,000.5 and 1.000,5 count as the same digits."""
    return Counter(re.findall(r"\d+", re.sub(r"(?<=\d)[.,](?=\d)", "", text)))
