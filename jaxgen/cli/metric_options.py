"""The options of the commands that score outputs."""

import dataclasses
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from typer import Option

References = Annotated[
    list[str], Option(metavar="FILE", help="References; a blank line is a missing one. Repeatable.")
]
Metrics = Annotated[
    list[str] | None,
    Option(
        metavar="NAME",
        help="bleu, chrf, ter, wer, ser, classroom-bleu, rouge1, rouge2, rougeL, rougeLsum or "
        "bertscore. Repeatable.  [default: bleu and chrf]",
    ),
]
Lowercase = Annotated[bool, Option("--lowercase", help="Ignore case.")]
Language = Annotated[
    str | None, Option(help="Code of the outputs' language, such as de, zh or ja.")
]
Tokenizer = Annotated[
    str | None,
    Option(help="sacreBLEU's tokenizer, for BLEU, WER and SER: 13a, intl, zh, char, none, ..."),
]
RougeStem = Annotated[bool, Option(help="Stem English words.")]
RougeReferences = Annotated[
    Literal["mean", "best"], Option(help="How a segment's references are combined.")
]
RougeSentences = Annotated[
    Literal["auto", "lines"],
    Option(help="For rougeLsum: auto splits a text without line breaks after . ! and ?"),
]
BertscoreModel = Annotated[str | None, Option(help="Hub name or folder.  [default: by language]")]
BertscoreLayer = Annotated[int | None, Option(help="[default: by model]")]
BertscoreIdf = Annotated[
    bool, Option("--bertscore-idf", help="Weight tokens by their rarity in the references.")
]
BertscorePrefixSpace = Annotated[
    bool,
    Option(
        "--bertscore-prefix-space",
        help="Give RoBERTa a space before the text, as bert-score did up to transformers 4.",
    ),
]
RefColumns = Annotated[
    list[str] | None, Option(help="A column of references, if --ref is a table. Repeatable.")
]
GroupBy = Annotated[
    str | None, Option(help="Rows of --ref that agree in this column are one segment.")
]
RefLists = Annotated[
    Literal["references", "sentences"] | None, Option(help="What a JSON list in --ref holds.")
]


def among(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Those of a command's arguments that are fields of `jaxgen.metrics.Options`."""
    from jaxgen.metrics import Options

    return {field.name: arguments[field.name] for field in dataclasses.fields(Options)}
