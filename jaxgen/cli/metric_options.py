"""The options of the commands that score outputs."""

from typing import Annotated, Literal

from typer import Option

from jaxgen.cli.options import Encoding, Header, group

References = Annotated[
    list[str], Option(metavar="FILE", help="References; a blank line is a missing one. Repeatable.")
]
# \b keeps the lines from being wrapped.
_METRICS_HELP = """\b
Repeatable. By default bleu and chrf; for
references under four words, accuracy and chrf;
for phones, accuracy and wer.
bleu: word n-gram precision, as sacreBLEU
chrf: character n-gram F-score, as sacreBLEU
chrf++: chrf with words and word pairs
accuracy: share of exact matches
top-K-accuracy: a match among the first K outputs
ter: edits and shifts per reference word
wer: word edits per reference word; on phones,
  the phone error rate (PER)
cer: character edits per reference character
ser: share of outputs with any wrong word; on
  phones, what pronunciation work calls "WER"
classroom-bleu: unsmoothed, linear penalty
rouge1, rouge2: F1 of words, or of word pairs
rougeL: F1 of the longest common subsequence
rougeLsum: rougeL, sentence by sentence
bertscore: similarity of token embeddings
distinct-1 to -4: share of distinct n-grams
self-bleu: likeness of a source's outputs
repetition: share of repeated 4-grams
oracle-NAME: of each source's best output
FILE.py:NAME: your own function or Metric class"""
Metrics = Annotated[list[str] | None, Option(metavar="NAME", help=_METRICS_HELP)]
Oracle = Annotated[bool, Option("--oracle", help="Also score the best output of each n-best list.")]
Diversity = Annotated[
    bool, Option("--diversity", help="Add distinct-1, distinct-2, self-bleu and repetition.")
]
ByLength = Annotated[
    bool, Option("--by-length", help="Also score each quartile of the sources' lengths.")
]
LengthEdges = Annotated[
    str | None,
    Option(metavar="N,N...", help="In place of quartiles, the lengths at which groups end."),
]
PairedTest = Annotated[
    Literal["randomization", "bootstrap"], Option(help="Paired test against the baseline.")
]
Resamples = Annotated[
    int | None,
    Option(help="For intervals and tests.  [default: 1000, or 40 a system if that is more]"),
]


@group
def scoring(
    *,
    lowercase: Annotated[bool, Option("--lowercase", help="Ignore case.")] = False,
    language: Annotated[
        str | None, Option(help="Code of the outputs' language, such as de, zh or ja.")
    ] = None,
    tokenizer: Annotated[
        str | None,
        Option(help="sacreBLEU's tokenizer, for BLEU, WER and SER: 13a, intl, zh, char, none, ..."),
    ] = None,
    rouge_stem: Annotated[bool, Option(help="Stem English words.")] = True,
    rouge_references: Annotated[
        Literal["mean", "best"], Option(help="How a segment's references are combined.")
    ] = "mean",
    rouge_sentences: Annotated[
        Literal["auto", "lines"],
        Option(help="For rougeLsum: auto splits a text without line breaks after . ! and ?"),
    ] = "auto",
    bertscore_model: Annotated[
        str | None, Option(help="Hub name or folder.  [default: by language]")
    ] = None,
    bertscore_layer: Annotated[int | None, Option(help="[default: by model]")] = None,
    bertscore_idf: Annotated[
        bool, Option("--bertscore-idf", help="Weight tokens by their rarity in the references.")
    ] = False,
    bertscore_prefix_space: Annotated[
        bool,
        Option(
            "--bertscore-prefix-space",
            help="Give RoBERTa a space before the text, as bert-score did up to transformers 4.",
        ),
    ] = False,
    ref_columns: Annotated[
        list[str],
        Option(
            "--ref-column",
            default_factory=list,
            show_default=False,
            help="A column of references, if --ref is a table. Repeatable.",
        ),
    ],
    group_by: Annotated[
        str | None, Option(help="Rows of --ref that agree in this column are one segment.")
    ] = None,
    ref_lists: Annotated[
        Literal["references", "sentences"] | None, Option(help="What a JSON list in --ref holds.")
    ] = None,
    header: Header = None,
    encoding: Encoding = "utf-8-sig",
) -> None:
    """The names are those of the Python functions' arguments."""
