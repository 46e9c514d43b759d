"""The speed of `jaxgen summarize`, as whole processes: beside sumy, on one article, and by size.

Needs JAXGEN_DATA, and sumy in the interpreter that JAXGEN_PEER_PYTHON names.
"""

import os
import sys
import tempfile
from pathlib import Path

from experiments.benchmarks.process import timed
from experiments.extractive_corpora import find
from jaxgen.data.lines import read_lines
from jaxgen.data.tables import Table

# The articles are tokenized already, so sumy gets a tokenizer that only splits at spaces, and no
# stemmer. That spares it NLTK's tokenizers, which are far slower.
SUMY = r"""
import gzip, json, re, sys
from sumy.parsers.plaintext import PlaintextParser
from sumy.summarizers.luhn import LuhnSummarizer
from sumy.utils import get_stop_words

class Tokenizer:
    language = "english"
    to_sentences = staticmethod(re.compile(r"(?<= [.!?]) ").split)
    def to_words(self, sentence):
        return tuple(filter(str.isalnum, sentence.split()))

luhn = LuhnSummarizer()
luhn.stop_words = get_stop_words("english")
opener = gzip.open if sys.argv[1].endswith(".gz") else open
for line in opener(sys.argv[1], "rt", encoding="utf-8"):
    document = PlaintextParser(json.loads(line)["article"], Tokenizer()).document
    print(*luhn(document, 3))
"""


def seconds(*command: object, lines: int) -> float:
    finished = timed(*command)
    assert finished.output.count("\n") == lines
    return finished.seconds


def ours(path: Path, lines: int = 3) -> float:
    return seconds(
        sys.executable, "-m", "jaxgen", "summarize", path, "--method", "luhn", lines=lines
    )


def main() -> None:
    peer = os.environ.get("JAXGEN_PEER_PYTHON") or sys.exit("Set JAXGEN_PEER_PYTHON.")
    cased = Table(find("cnndm", "test.cased.first500.jsonl"))
    articles = [cells[0] for _, cells in cased.select(["article"])]
    with tempfile.TemporaryDirectory() as folder:
        document = Path(folder) / "document.txt"
        document.write_text(articles[0], encoding="utf-8")
        print(f"One article: {sorted(ours(document) for _ in range(5))[2]:.2f} s, median of 5")
        text = "\n\n".join(articles * 6)
        for megabytes in (1, 5, 10):
            document.write_text(text[: megabytes * 10**6], encoding="utf-8")
            print(f"One document of {megabytes} MB: {ours(document):.2f} s")

    corpus = find("cnndm", "test.tokenized.4490.jsonl")
    count = sum(1 for _ in read_lines(corpus))
    mine, theirs = ours(corpus, count), seconds(peer, "-c", SUMY, corpus, lines=count)
    print(f"Luhn on {count:,} articles: {mine:.2f} s; sumy {theirs:.2f} s; {theirs / mine:.1f}x")


if __name__ == "__main__":
    main()
