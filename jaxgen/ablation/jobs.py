"""One model's share of a grid: decoded here, by all hosts together, or by the jobs of an array."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Bool

from jaxgen import hosts
from jaxgen.ablation.examples import Examples
from jaxgen.ablation.folder import AblationFolder
from jaxgen.ablation.grid import Setting
from jaxgen.ablation.runs import Candidate
from jaxgen.ablation.search_errors import error_shares
from jaxgen.ablation.searches import Corpus, Decoded, SearchRequest, run_searches, searches
from jaxgen.console import log
from jaxgen.decoding import Ensemble
from jaxgen.errors import InputError
from jaxgen.generation.constraining import check_line_counts
from jaxgen.generation.generator import Generator
from jaxgen.generation.loading import is_folder
from jaxgen.metrics import Scorer
from jaxgen.reports.table import Row
from jaxgen.runs.digest import digest, named_files, package_code

# Read once, as the code itself is.
_DECODING_CODE = package_code(
    "ablation/searches.py", "constraints", "data", "decoding", "generation", "metrics", "models"
)


class Done(NamedTuple):
    """What is kept of a model. `real` and `decoded` have an entry for each set of examples."""

    real: list[Bool[np.ndarray, " lines"]]
    decoded: list[list[Decoded]]
    facts: list[Row]
    defaults: Mapping[str, Any]


@dataclasses.dataclass(frozen=True)
class ModelGrid:
    """A model with its settings and its examples. Nothing is loaded, so it can be sent to a job."""

    candidate: Candidate
    loading: Mapping[str, Any]
    settings: Sequence[Setting]
    sets: Sequence[Examples]
    seed: int

    def stamp(self) -> str:
        """Of the code and the weights on disk."""
        runs = filter(is_folder, self.candidate.parts)
        return digest([_DECODING_CODE, [Path(str(run), "checkpoints") for run in runs]])


class Job:
    """One model's searches, checked and ready to run."""

    def __init__(self, part: ModelGrid, generator: Generator | None = None) -> None:
        self._part = part
        self._generator = generator = generator or part.candidate.load(part.loading)
        self._requests = [
            SearchRequest(s.label, s.decoder(generator), s.seed(part.seed), named_files(s.given))
            for s in part.settings
        ]
        self._corpora = [_encode(generator, examples, self._requests) for examples in part.sets]

    def decode(self, folder: AblationFolder, scorers: Sequence[Scorer], on_slurm: bool) -> Done:
        """Search errors are counted here, since only a model's own exact search can judge it."""
        generator, sets, candidate = self._generator, self._part.sets, self._part.candidate
        real = [np.array([not generator.is_blank(x) for x in each.ids]) for each in self._corpora]
        with_lists = any(scorer.metric.reads_lists for scorer in scorers)
        decoded = []
        for examples, corpus, keys in zip(sets, self._corpora, self._keys(on_slurm), strict=True):
            found = self._search(corpus, keys, folder)
            decoded.append([each.as_scored(examples.references, with_lists) for each in found])
        decoders = [each.decoder for each in self._requests]
        errors = error_shares(decoders, decoded[0], sets[0].references, scorers[0], real[0])
        facts: Row = {"run": "run" in candidate.values and candidate.path}
        if isinstance(generator.model, Ensemble):
            facts["ensemble"] = len(generator.model.models)
        return Done(real, decoded, [facts | each for each in errors], generator.defaults)

    def for_slurm(self, folder: AblationFolder) -> list["ArrayJob"]:
        """One for each search that is not saved."""
        keys, stamp, jobs = self._keys(on_slurm=True), self._part.stamp(), []
        saved = folder.load([key for own in keys for key in own])
        places = [i for i, own in enumerate(zip(*keys, strict=True)) if set(own) - saved.keys()]
        for _, served in searches({place: self._requests[place] for place in places}):
            part = dataclasses.replace(
                self._part, settings=[self._part.settings[i] for i in served]
            )
            jobs.append(ArrayJob(part, folder, [[own[i] for i in served] for own in keys], stamp))
        return jobs

    def save_under(self, keys: Sequence[Sequence[str]], folder: AblationFolder) -> None:
        for corpus, own in zip(self._corpora, keys, strict=True):
            self._search(corpus, own, folder)

    def _keys(self, on_slurm: bool) -> list[list[str]]:
        """For each set, what each setting is saved under. A launcher sees no job's device."""
        platform = jax.__version__, "slurm" if on_slurm else jax.devices()[0].device_kind
        model = digest([self._generator.decisive, _DECODING_CODE, *platform])
        keys = [
            [digest([common, each.decoder, each.seed, each.inputs]) for each in self._requests]
            for common in (digest([model, each.texts, each.ids]) for each in self._corpora)
        ]
        if any(other != keys for other in hosts.gather(keys)):
            raise InputError("The hosts differ in model, data, grid, code or kind of device.")
        return keys

    def _search(self, corpus: Corpus, keys: Sequence[str], folder: AblationFolder) -> list[Decoded]:
        """Each request's outputs: from the folder, or else decoded and saved there at once."""
        found = folder.load(keys)
        if count := sum(key in found for key in keys):
            log.info("%d of %d settings were already decoded on %s.", count, len(keys), corpus.name)
        missing = {k: each for k, each in zip(keys, self._requests, strict=True) if k not in found}
        for served in run_searches(self._generator, corpus, missing):
            folder.save(served)
            found |= served
        return [found[key] for key in keys]


class ArrayJob(NamedTuple):
    """One search, on each set of examples. It saves its outputs under the launcher's keys."""

    part: ModelGrid
    folder: AblationFolder
    keys: list[list[str]]
    stamp: str

    def __call__(self) -> None:
        job = Job(self.part)
        if self.part.stamp() != self.stamp:
            raise InputError("The code or the weights changed after the launch. Run again.")
        job.save_under(self.keys, self.folder)

    @property
    def is_done(self) -> bool:
        keys = {key for own in self.keys for key in own}
        return self.folder.load(list(keys)).keys() == keys


def _encode(generator: Generator, examples: Examples, requests: Sequence[SearchRequest]) -> Corpus:
    for request in requests:
        check_line_counts(request.decoder, examples.name, len(examples.sources))
    intake = generator.intake(examples.name)
    ids = intake(examples.sources)
    intake.report()
    return Corpus(examples.name, examples.sources, ids)
