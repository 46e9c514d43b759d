"""A named data set's split as plain files, for `generate` and `evaluate`."""

import itertools
from contextlib import ExitStack
from pathlib import Path

from jaxgen.console import log
from jaxgen.data.corpus import CorpusSettings, Split, read_examples
from jaxgen.data.lines import one_line, open_output
from jaxgen.errors import InputError

MAX_REFERENCES = 200


def export(
    dataset: str,
    out: str | Path,
    split: Split = "test",
    *,
    source_field: str | None = None,
    target_field: str | None = None,
) -> tuple[Path, list[Path]]:
    """Writes `SPLIT.source` and `SPLIT.ref` in `out`, and returns the source and reference files.

    Further references go to `SPLIT.ref2`, `SPLIT.ref3` and so on, with a blank line where a source
    has no more.
    """
    settings = CorpusSettings(dataset=dataset, source_field=source_field, target_field=target_field)
    examples = read_examples(settings, split)
    if examples is None:
        raise InputError(f"{dataset} has no {split} split. Choose another with --split.")
    out = Path(out)
    out.mkdir(parents=True, exist_ok=True)
    paths = [out / f"{split}.source", out / f"{split}.ref"]
    with ExitStack() as stack:
        files = [stack.enter_context(open_output(path)) for path in paths]
        for done, (source, references) in enumerate(examples):
            if len(references) > MAX_REFERENCES:
                raise InputError(
                    f"{dataset}, example {done + 1}: {len(references)} references, over the limit "
                    f"of {MAX_REFERENCES}. Choose another --target-field."
                )
            while len(files) <= len(references):
                paths.append(out / f"{split}.ref{len(files)}")
                files.append(stack.enter_context(open_output(paths[-1])))
                files[-1].write("\n" * done)
            texts = itertools.chain([source], references, itertools.repeat(""))
            for file, text in zip(files, texts, strict=False):
                file.write(one_line(text) + "\n")
    # Left by an export with more references, these would be picked up by `SPLIT.ref*`.
    stale = [path for path in out.glob(f"{split}.ref[0-9]*") if path not in paths]
    if stale:
        log.warning(f"{stale[0]} and {len(stale) - 1} like it are not part of this export.")
    return paths[0], paths[1:]
