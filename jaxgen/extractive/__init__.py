"""Summaries made of a document's own sentences. Nothing here imports jax.

>>> summarize("Dogs bark. Cats sleep all day. Birds sing.", "longest", n=1).text
'Cats sleep all day.'
"""

from jaxgen.extractive.document import Document
from jaxgen.extractive.files import Case, ReadSettings, read_cases
from jaxgen.extractive.jobs import summarize_files, train_kupiec
from jaxgen.extractive.kupiec import Kupiec
from jaxgen.extractive.summary import METHODS, Summarizer, Summary, SummarySettings, summarize

__all__ = [
    "METHODS",
    "Case",
    "Document",
    "Kupiec",
    "ReadSettings",
    "Summarizer",
    "Summary",
    "SummarySettings",
    "read_cases",
    "summarize",
    "summarize_files",
    "train_kupiec",
]
