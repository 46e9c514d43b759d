"""A named data set's split as plain files, for `generate`, `summarize` and `evaluate`."""

import itertools
import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from jaxgen.console import log
from jaxgen.data.datasets.named import read_dataset
from jaxgen.data.lines import one_line
from jaxgen.data.output import check_local, open_output
from jaxgen.data.sources import Fields
from jaxgen.errors import InputError

MAX_REFERENCES = 200


def export(
    dataset: str,
    out: str | Path,
    split: str = "test",
    *,
    source_field: Fields = None,
    target_field: str | None = None,
) -> tuple[Path, list[Path]]:
    """Writes `SPLIT.source` and `SPLIT.ref` in `out`, and returns the source and reference files.

    `SPLIT.jsonl` holds the sources again with their line breaks, which mark a dialogue's turns.
    """
    check_local(out)
    examples = read_dataset(dataset, split, source_field, target_field)
    out = Path(out)
    out.mkdir(parents=True, exist_ok=True)
    with (
        open_output(out / f"{split}.source") as lines,
        open_output(out / f"{split}.jsonl") as records,
        _open_references(out / f"{split}.ref") as (write_references, reference_files),
    ):
        for source, references in examples:
            print(one_line(source), file=lines)
            print(json.dumps({"source": source}, ensure_ascii=False), file=records)
            write_references(references)
    return out / f"{split}.source", reference_files


@contextmanager
def _open_references(path: Path) -> Iterator[tuple[Callable[[Sequence[str]], None], list[Path]]]:
    """A function that writes one source's references, and the list of files that it has begun.

    Further references go to `PATH2`, `PATH3` and so on, blank where a source has no more.
    """
    paths, done = [path], 0
    with ExitStack() as stack:
        files = [stack.enter_context(open_output(path))]

        def write(references: Sequence[str]) -> None:
            nonlocal done
            if len(references) > MAX_REFERENCES:
                raise InputError(
                    f"Source {done + 1} has {len(references)} references, over the limit of "
                    f"{MAX_REFERENCES}. Choose another field."
                )
            while len(files) < len(references):
                paths.append(Path(f"{path}{len(paths) + 1}"))
                files.append(stack.enter_context(open_output(paths[-1])))
                files[-1].write("\n" * done)
            texts = itertools.chain(references, itertools.repeat(""))
            for file, text in zip(files, texts, strict=False):
                print(one_line(text), file=file)
            done += 1

        yield write, paths
    if (stale := Path(f"{path}{len(paths) + 1}")).exists():
        log.warning(f"{stale} is left from something else. It is not one of these references.")
