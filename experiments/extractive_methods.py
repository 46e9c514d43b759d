"""Every extractive method on news, papers and dialogues."""

from collections.abc import Sequence

from experiments.extractive_corpora import PAPER_SENTENCES, papers, publish, read, run, table
from jaxgen.extractive import Case, Kupiec


def train(cases: Sequence[Case]) -> tuple[Kupiec, int]:
    return Kupiec.train(case.labelled() for case in cases), len(cases)


def section(title: str, trained: tuple[Kupiec, int], test: Sequence[Case], n: int) -> str:
    model, documents = trained
    systems = {
        "kupiec": run(test, "kupiec", model, n=n),
        "kupiec, threshold": run(test, "kupiec", model, threshold=True),
        **{
            method: run(test, method, n=n)
            for method in ("lead", "last", "longest", "luhn", "oracle")
        },
    }
    sizes = f"{len(test):,} test documents, n = {n}. Kupiec is trained on {documents:,} others."
    return f"## {title}\n\n{sizes}\n\n{table(test, systems)}"


def repeats_abstract(paper: Case) -> bool:
    """About one paper in ten has its abstract in its body too, which hands lead the answer."""
    abstract = [" ".join(sentence.split()) for sentence in paper.references[0].split("\n")]
    return 2 * sum(sentence in paper.document.sentences for sentence in abstract) > len(abstract)


def main() -> None:
    split = papers()
    on_news, on_papers = (
        train(read("cnndm", "validation.cased.first500.jsonl")),
        train(split["train"]),
    )
    publish(
        __file__,
        "Extractive methods on news, papers and dialogues",
        section("News: CNN, cased", on_news, read("cnndm", "test.cased.first500.jsonl"), 3),
        section(
            "News: CNN/DailyMail, tokenized", on_news, read("cnndm", "test.tokenized.4490.jsonl"), 3
        ),
        section("Papers: ScisummNet", on_papers, split["test"], PAPER_SENTENCES),
        section(
            "The same, without the papers whose body repeats most of the abstract",
            on_papers,
            [paper for paper in split["test"] if not repeats_abstract(paper)],
            PAPER_SENTENCES,
        ),
        section(
            "Dialogues: DialogSum",
            train(read("dialogsum", "dialogsum.train.jsonl")),
            read("dialogsum", "dialogsum.test.jsonl"),
            3,
        ),
    )


if __name__ == "__main__":
    main()
