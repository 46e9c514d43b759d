"""Which saved searches still hold, so that only the others are run."""

import hashlib
import json
import random
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from jaxgen import __version__
from jaxgen.ablation.folder import AblationFolder, SavedSearch, read_search, setting_id
from jaxgen.ablation.searches import Corpus, Decoded, Request, run_searches, search
from jaxgen.console import log
from jaxgen.generation.generator import Generator
from jaxgen.runs.fingerprint import fingerprint, installation

SAMPLE = 64  # lines of another version's search that are searched again
_ROUNDING = 1e-4


def decode_all(
    generator: Generator, corpus: Corpus, requests: Sequence[Request], folder: AblationFolder
) -> list[Decoded]:
    """Each request's outputs: from the folder, or else decoded and saved there at once."""
    keys = _keys(generator, corpus, requests)
    wanted = dict(zip(keys, requests, strict=True))
    found: dict[str, Decoded] = {}

    def keep(served: dict[str, Decoded]) -> None:
        folder.save({SavedSearch(k, setting_id(wanted[k].label)): v for k, v in served.items()})
        found.update(served)

    # A key follows the code, so that an edit shows in the results. An upgrade changes it too.
    of_other_versions = defaultdict(list)
    for file, saved in folder.searches().items():
        if saved.key in wanted and (decoded := read_search(file)):
            found[saved.key] = decoded
        elif saved.version != __version__:
            of_other_versions[saved.setting].append(file)
    for key, request in wanted.items():
        for file in of_other_versions[setting_id(request.label)] if request.is_plain else ():
            decoded = None if key in found else read_search(file)
            if decoded and _still_holds(generator, corpus, request, decoded):
                keep({key: decoded})
                file.unlink()
                log.info("%s: kept from another version of jaxgen, with its time.", request.name)

    if found:
        count = sum(key in found for key in keys)
        log.info("%d of %d settings were already decoded on %s.", count, len(keys), corpus.name)
    run_searches(generator, corpus, {k: v for k, v in wanted.items() if k not in found}, keep)
    return [found[key] for key in keys]


def _keys(generator: Generator, corpus: Corpus, requests: Sequence[Request]) -> list[str]:
    # `fingerprint` would make a Python call for each token.
    lines = hashlib.sha256(json.dumps([corpus.texts, corpus.ids]).encode()).hexdigest()
    model = generator.model, list(generator.target.pieces), generator.length_limit
    common = fingerprint(installation(), model, lines)
    return [fingerprint(common, request.decoder, request.seed) for request in requests]


def _still_holds(generator: Generator, corpus: Corpus, request: Request, saved: Decoded) -> bool:
    """Scoring every saved output shows whether the model and the sources are the same.

    Searching a sample of the lines again shows whether the decoder is.
    """
    count = len(corpus.ids)
    if len(saved.text) != count:
        return False
    scored = generator.force(corpus.ids, generator.target.encode(saved.text))
    # The search may have split a text otherwise than the tokenizer does, so those are searched too.
    doubtful = ~_close([each.sum(dtype=float) for each in scored], saved.log_prob)
    if np.sum(doubtful & np.isfinite(saved.log_prob)) > max(SAMPLE, count / 2):
        return False
    doubtful[random.Random(0).sample(range(count), min(SAMPLE, count))] = True
    # The others are blanked, not left out: draws depend on a line's number.
    ids = [each if again else each[-1:] for each, again in zip(corpus.ids, doubtful, strict=True)]
    (fresh,) = search(generator, corpus._replace(ids=ids), request)
    return all(
        (fresh.text[line], fresh.status[line]) == (saved.text[line], saved.status[line])
        and fresh.certified[line] == saved.certified[line]
        and fresh.model_calls[line] == saved.model_calls[line]
        and _close(fresh.log_prob[line], saved.log_prob[line])
        and _close(fresh.score[line], saved.score[line])
        for line in np.flatnonzero(doubtful)
    )


def _close(found: float | Sequence[float], saved: float | Sequence[float]) -> np.ndarray:
    return np.isclose(found, saved, atol=_ROUNDING)
