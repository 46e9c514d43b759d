"""The user's own metrics: a function or a `Metric` subclass, with its fields and its code."""

import copy
import functools
import inspect
import json
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jaxgen import user_code
from jaxgen.errors import InputError, unknown_name
from jaxgen.metrics.base import Metric, PairScores, numbers
from jaxgen.metrics.options import Options, typed
from jaxgen.runs.code import files_of
from jaxgen.runs.digest import digest

_LONGEST_SHOWN = 40


class FunctionMetric(Metric):
    """The mean of the scores that a function gives the segments."""

    def __init__(self, function: Callable[..., Any], fields: Mapping[str, Any]) -> None:
        self.function = functools.partial(function, **fields)
        self.higher_is_better = getattr(self.function.func, "higher_is_better", True)
        self.decimals = getattr(self.function.func, "decimals", 4)

    def statistics(
        self, outputs: list[str], references: list[list[str]], sources: Sequence[str]
    ) -> np.ndarray:
        return numbers(self.function(outputs, references, sources), self, (len(outputs),))


class PairwiseFunction(FunctionMetric):
    """A function of candidates and references that gives a matrix. It serves MBR alone."""

    def pairwise(
        self, candidates: list[str], references: list[str], source: str | None
    ) -> PairScores:
        return self.function(candidates, references)


def user_metric(
    definition: Any, given: Mapping[str, Any], options: Options, *, for_mbr: bool = False
) -> Metric:
    """From a function, a class, an instance or the name of one. `given` sets its fields."""
    if isinstance(definition, str):
        name, definition = definition.rpartition(":")[2], user_code.resolve(definition)
    else:
        name = _origin(definition).__name__.strip("<>")

    bound: dict[str, Any] = {}
    if inspect.isclass(definition):
        fields = _fields(name, _parameters(definition, resolved=bool(given)), given)
        definition = definition(**fields)
    elif inspect.isfunction(definition) or isinstance(definition, functools.partial):
        parameters = _parameters(definition, resolved=bool(given))
        fields = bound = _fields(name, parameters[_count_inputs(definition) :], given)
    else:
        fields = _attributes(getattr(definition, "__self__", definition)) | _fields(name, [], given)

    if isinstance(definition, Metric):
        metric = copy.copy(definition)
    elif _count_inputs(definition) == 3:
        metric = FunctionMetric(definition, bound)
    elif _count_inputs(definition) == 2 and for_mbr:
        metric = PairwiseFunction(definition, bound)
    else:
        raise InputError(
            f"{name} is not a metric. Give a function of (outputs, references, sources), "
            "or a subclass of jaxgen.metrics.Metric."
        )
    suffix = ",".join(f"{key}={_shown(value)}" for key, value in given.items())
    parts = [f"{key}:{_shown(value)}" for key, value in fields.items()]
    # Straight into its dictionary, because the user's class may be frozen.
    vars(metric).update(
        name=(metric.name or name) + (suffix and f"({suffix})"),
        options=options,
        identity="|".join([*parts, f"code:{_code_digest(definition)}"]),
    )
    return metric


def _count_inputs(function: Any) -> int:
    """3 for a function of outputs, references and sources. Any later parameters are its fields."""
    first = [p for p in _parameters(function)[:3] if p.kind != p.KEYWORD_ONLY]
    return sum(p.default is p.empty or p.name in ("references", "sources") for p in first)


def _parameters(function: Any, resolved: bool = False) -> list[inspect.Parameter]:
    # The name and the options, which Metric's own constructor takes, are not fields.
    if not callable(function) or getattr(function, "__init__", None) is Metric.__init__:
        return []
    found = inspect.signature(function, eval_str=resolved).parameters.values()
    return [p for p in found if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]


def _fields(
    name: str, parameters: list[inspect.Parameter], given: Mapping[str, Any]
) -> dict[str, Any]:
    """Every field's value. One given as text gets the type of its annotation or its default."""
    known = {parameter.name: parameter for parameter in parameters}
    fields = {key: parameter.default for key, parameter in known.items()}
    for key, value in given.items():
        if not known:
            raise InputError(f"{name} has no fields, so '{key}' cannot be set.")
        if key not in known:
            raise unknown_name(f"field of {name}", key, known)
        fields[key] = typed(_kind(known[key]), f"{name}'s {key}", value)
    for key, value in fields.items():
        if value is inspect.Parameter.empty:
            raise InputError(f"{name} needs its field '{key}'. Write '{name}({key}=VALUE)'.")
    return fields


def _kind(field: inspect.Parameter) -> Any:
    if field.annotation is not field.empty:
        return field.annotation
    return type(field.default) if isinstance(field.default, int | float) else str


def _attributes(instance: Any) -> dict[str, Any]:
    """What its constructor was given, if it keeps that under the same names; or else all it has."""
    keys = [p.name for p in _parameters(type(instance))] if hasattr(instance, "__dict__") else []
    if all(hasattr(instance, key) for key in keys):
        return {key: getattr(instance, key) for key in keys}
    return dict(vars(instance))


def _origin(definition: Any) -> Any:
    """The function or the class whose code it runs."""
    while isinstance(definition, functools.partial):
        definition = definition.func
    return definition if hasattr(definition, "__qualname__") else type(definition)


def _code_digest(definition: Any) -> str:
    """Of its files if they define it wholly, because a file reads the same in any Python."""
    origin, arguments = inspect.unwrap(_origin(definition)), getattr(definition, "args", ())
    file = getattr(inspect.getmodule(origin), "__file__", None)
    files = files_of(f"{file}:{origin.__name__}") if "<" not in origin.__qualname__ else {}
    return digest([[*files.values(), origin.__qualname__] if files else origin, arguments])


def _shown(value: Any) -> str:
    def plain(other: Any) -> Any:
        if isinstance(other, set | frozenset):
            return sorted(map(repr, other))
        return other.tolist() if isinstance(other, np.ndarray) else repr(other)

    text = str(value) if isinstance(value, str | Path) else json.dumps(value, default=plain)
    return text if len(text) <= _LONGEST_SHOWN and text.isprintable() else digest(text)
