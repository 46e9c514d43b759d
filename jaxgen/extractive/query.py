"""Favouring the sentences that match a query, on top of any method."""

import math
from collections import Counter
from itertools import chain

from jaxgen.extractive.document import Document
from jaxgen.extractive.ranking import Ranking, best_first
from jaxgen.metrics.words import words


def favour(ranking: Ranking, document: Document, query: str, weight: float) -> Ranking:
    """Scores become rank + weight * match, both up to 1, since methods' scales differ.

    The match is the summed idf of the query's words in the sentence, over the best such sum. So at
    weight 1 the best match outranks every sentence without one.
    """
    stem = document.language == "en"
    content = [word for word in words(query) if word not in document.stop_words] or words(query)
    terms = set(words(" ".join(content), stem=stem))
    found = [terms.intersection(words(sentence, stem=stem)) for sentence in document.sentences]
    idf = {
        term: math.log(1 + len(document) / count)
        for term, count in Counter(chain.from_iterable(found)).items()
    }
    matches = [math.fsum(idf[term] for term in sentence) for sentence in found]
    if not any(matches):
        return ranking
    best = max(matches)
    scores = [weight * match / best for match in matches]
    for place, index in enumerate(best_first(ranking.scores)):
        scores[index] += 1 - place / len(scores)

    def reason(index: int) -> str:
        matched = ", ".join(sorted(found[index])) or "nothing"
        return f"{ranking.reason(index)}; query matches {matched}"

    return Ranking(scores, reason)
