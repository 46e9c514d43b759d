"""Decoding and scoring a trained trial."""

import contextlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from jaxgen.ablation.examples import Examples
from jaxgen.data.corpus import CorpusSettings, read_examples
from jaxgen.data.datasets.named import Example
from jaxgen.data.lines import one_line
from jaxgen.data.output import open_output
from jaxgen.data.spool import spool
from jaxgen.errors import InputError
from jaxgen.generation.intake import MAX_TOKENS
from jaxgen.runs.config import RunConfig
from jaxgen.sweeps.folder import Scores
from jaxgen.sweeps.plan import Plan

# These can be checked only against a trained run's vocabulary.
_NEED_A_RUN = ("prefix", "banned_tokens", "fusion", "fusion_weight")
_KEYS_FOR_FLAGS = {
    "Choose a column with --ref-column": "Save one column as a text file",
    "--encoding": "settings.data.encoding",
    "Choose a column with --source-column": "Save one column as a text file",
    "--max-tokens": "scoring.max_tokens",
    "--truncate": "scoring.truncate",
}


@contextlib.contextmanager
def _naming_keys() -> Iterator[None]:
    """Remedies name other commands' flags, for which a sweep has keys."""
    try:
        yield
    except InputError as error:
        message = str(error)
        for flag, key in _KEYS_FOR_FLAGS.items():
            message = message.replace(flag, key)
        raise InputError(message) from None


@_naming_keys()
def check(plan: Plan, config: RunConfig) -> None:
    """Refuses before any training what would otherwise fail after it."""
    _decoder(plan, None, without=_NEED_A_RUN)
    test, own = _test_set(plan, config.data), plan.own.scoring
    if test and not (own.truncate or config.lengths.truncate_source):
        most = own.max_tokens or MAX_TOKENS
        for line, text in enumerate(test.sources, 1):
            if len(text.split()) >= most:  # There is no vocabulary yet, but a word takes a token.
                raise InputError(
                    f"{test.name}, line {line}: over the limit of {most} tokens. "
                    "Raise it with scoring.max_tokens, or cut long sources with scoring.truncate."
                )


def read_sets(plan: Plan, data: CorpusSettings) -> dict[str, Examples]:
    """By the word that starts their scores' names."""
    validation = read_examples(data, "validation") or _held_out(data)
    sets = {"valid": _examples("the validation set", validation)}
    return sets | ({"test": test} if (test := _test_set(plan, data)) else {})


@_naming_keys()
def score(plan: Plan, run: Path, sets: dict[str, Examples]) -> tuple[Scores, dict[str, str]]:
    """The scores and their signatures. The outputs go to `valid.txt` and `test.txt` in the run."""
    from jaxgen.generation.loading import load

    generator = load(
        run, max_tokens=plan.own.scoring.max_tokens, truncate=plan.own.scoring.truncate
    )
    decoder = _decoder(plan, generator)
    scores, signatures = {}, {}
    for split, examples in sets.items():
        found = generator.stream(examples.sources, decoder, name=examples.name)
        texts = [outputs[0].line for outputs in found]
        with open_output(run / f"{split}.txt") as out:
            out.writelines(f"{text}\n" for text in texts)
        for metric in plan.metrics():
            name, scorer = f"{split}_{metric.name}", metric.against(examples.references)
            scores[name], signatures[name] = scorer.corpus_score(texts), scorer.signature
    return scores, signatures


def _decoder(plan: Plan, generator: Any, without: Iterable[str] = ()) -> Any:
    from jaxgen.generation.decoders import make_decoder

    settings = {key: value for key, value in plan.decoding.items() if key not in without}
    with contextlib.chdir(plan.home):  # Constraints name files.
        return make_decoder(settings.pop("decoder", None) or "beam", settings, generator)


def _test_set(plan: Plan, data: CorpusSettings) -> Examples | None:
    if files := plan.test_files():
        return Examples.read(files[0], files[1:], "the test set", encoding=data.encoding)
    if not plan.own.scoring.test:
        return None
    if (examples := read_examples(data, "test")) is None:
        raise InputError(
            "scoring.test needs a data set with a test split. "
            "For files of your own, set scoring.test_source and scoring.test_ref."
        )
    return _examples("the test set", examples)


def _held_out(data: CorpusSettings) -> Iterable[Example]:
    references: dict[str, list[str]] = {}
    with spool(data) as corpus:
        for source, target in corpus.validation:
            references.setdefault(source, []).append(target)
    return references.items()


def _examples(name: str, examples: Iterable[Example]) -> Examples:
    pairs = list(examples)
    return Examples(name, [one_line(text) for text, _ in pairs], [texts for _, texts in pairs])
