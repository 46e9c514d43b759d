"""`jaxgen evaluate`."""

import json
from typing import Annotated, Literal

from typer import Argument, Option

from jaxgen.cli.options import Encoding


def evaluate(
    hypotheses: Annotated[
        list[str],
        Argument(metavar="HYP...", help="A file for each system; - is standard input."),
    ],
    ref: Annotated[
        list[str],
        Option(metavar="FILE", help="References; a blank line is a missing one. Repeatable."),
    ],
    metric: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help="bleu, chrf, ter, wer, ser, classroom-bleu, rouge1, rouge2, rougeL, rougeLsum or "
            "bertscore. Repeatable.  [default: bleu and chrf]",
        ),
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON, an object a system.")] = False,
    test: Annotated[
        Literal["bootstrap", "randomization"], Option(help="Paired test against the first system.")
    ] = "bootstrap",
    resamples: Annotated[int, Option(help="For the intervals and the test.")] = 1000,
    seed: Annotated[int, Option(help="Seed of the resamples.")] = 0,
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
    hyp_column: Annotated[
        str | None, Option(help="The outputs' column, if HYP is a table.  [default: text]")
    ] = None,
    ref_column: Annotated[
        list[str] | None, Option(help="A column of references, if --ref is a table. Repeatable.")
    ] = None,
    group_by: Annotated[
        str | None, Option(help="Rows of --ref that agree in this column are one segment.")
    ] = None,
    ref_lists: Annotated[
        Literal["references", "sentences"] | None, Option(help="What a JSON list in --ref holds.")
    ] = None,
    encoding: Encoding = "utf-8-sig",
) -> None:
    """Score outputs against references, with intervals and paired tests."""
    from jaxgen.data.lines import open_output
    from jaxgen.metrics.evaluation import DEFAULT_METRICS, evaluate_files, format_results

    results = evaluate_files(
        hypotheses,
        ref,
        metric or DEFAULT_METRICS,
        hyp_column=hyp_column,
        ref_columns=ref_column or (),
        group_by=group_by,
        ref_lists=ref_lists,
        encoding=encoding,
        test=test,
        resamples=resamples,
        seed=seed,
        lowercase=lowercase,
        language=language,
        tokenizer=tokenizer,
        rouge_stem=rouge_stem,
        rouge_references=rouge_references,
        rouge_sentences=rouge_sentences,
        bertscore_model=bertscore_model,
        bertscore_layer=bertscore_layer,
        bertscore_idf=bertscore_idf,
    )
    with open_output(None) as out:
        text = json.dumps(results, indent=2) if as_json else format_results(results, hypotheses)
        print(text, file=out)
