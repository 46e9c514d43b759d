"""How far masked sampling is from the conditional, and what SMC recovers for its cost.

Each prompt must go on with one of a list of texts, so the exact conditional can be computed. The
model's probabilities along those texts are put in a table, where thousands of searches are cheap.
A few searches on the model itself check the table.
"""

import argparse
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

import jaxgen
from jaxgen import decoding
from jaxgen.decoding.part import Part
from jaxgen.generation.generator import Generator
from jaxgen.reports.table import Column, ResultTable

CHOICES = {
    "The largest city in the United States is": "New York|New Orleans|Los Angeles|Las Vegas|"
    "San Francisco|San Diego|Chicago|Houston|the capital|a small village",
    "The keys to the cabinet": "are on the table|are lost|are in my bag|is on the table|is lost|"
    "were stolen|were found|have been lost|have wings|of the moon",
    "The first person to walk on the Moon was": "Neil Armstrong|Neil Young|Buzz Aldrin|John Glenn|"
    "John Lennon|Yuri Gagarin|an American|a man|a small dog|the president",
    "I could not sleep, so I": "went for a walk|went to bed|read a book|had to get up|"
    "had some tea|was tired|was a giraffe|counted sheep|decided to leave|just lay there",
}
PARTICLES = 1, 4, 16, 64, 256
RUNS, DIRECT_RUNS, DIRECT_PARTICLES = 1000, 8, 16
LONGEST = 8  # tokens, with the end


class OneOf(decoding.Processor):
    """Allows these rows of tokens. Their end token is free: the text may go on in any way."""

    rows: Int[Array, "texts longest"]

    def apply(
        self, memory: None, state: None, history: decoding.History, scores: Float[Array, " vocab"]
    ) -> tuple[Float[Array, " vocab"], None]:
        is_later = jnp.arange(LONGEST) >= history.length
        matches = ((self.rows == history.tokens) | is_later).all(axis=1)
        allowed = jnp.zeros(scores.size, bool).at[self.rows[:, history.length]].max(matches)
        return jnp.where(allowed, scores.at[history.eos_id].set(0), -jnp.inf), state


class Tabulated(Part):
    """The model along some rows of tokens, which are numbered afresh. 0 stands for all others."""

    rows: Int[Array, "texts longest"]
    probabilities: Float[Array, "texts longest"]
    eos_id: int
    bos_id = 0

    def init(self, source: Array) -> tuple[None, Bool[Array, " texts"]]:
        return None, jnp.ones(len(self.rows), bool)

    def step(self, memory: None, matches: Array, token: Array, position: Array) -> tuple:
        matches &= (position == 0) | (self.rows[:, position - 1] == token)
        listed = jnp.zeros(self.eos_id + 1).at[self.rows[:, position]]
        listed = listed.max(matches * self.probabilities[:, position])
        return jnp.log(listed.at[0].set(1 - listed.sum())), matches


def search(
    model: decoding.StepModel, source: Array, rows: Array, particles: int, runs: int
) -> tuple[Float[np.ndarray, " texts"], float, float]:
    """How often each text is the output, the mean estimate of their mass, and the mean calls."""
    smc = decoding.SMC(
        particles=particles, weighted=True, max_length=LONGEST, processors=(OneOf(rows=rows),)
    )
    sources = np.tile(source, (runs, 1))
    found = jax.device_get(decoding.decode(smc, model, sources, key=jax.random.key(0)))
    is_later = np.arange(LONGEST) >= found.lengths[..., None, None]
    is_text = ((found.tokens[..., None, :] == rows) | is_later).all(axis=-1)
    shares = np.einsum("rp,rpt->t", np.exp(found.scores), is_text) / runs
    return shares, np.exp(found.constraint_log_prob).mean(), found.model_calls.mean()


def exactly_masked(rows: np.ndarray, probabilities: np.ndarray) -> Float[np.ndarray, " texts"]:
    shares = np.ones(len(rows))
    for text, n in np.ndindex(rows.shape):
        siblings = (rows[:, :n] == rows[text, :n]).all(axis=1)
        allowed = dict(zip(rows[siblings, n], probabilities[siblings, n], strict=True))
        shares[text] *= probabilities[text, n] / sum(allowed.values())
    return shares


def study(generator: Generator, prompt: str, texts: list[str]) -> tuple[dict, dict, list]:
    """The distances from the conditional, what they come from, and each search's model calls."""
    model, (source,) = generator.model, generator.source.encode([prompt])
    targets = generator.target.encode([f" {text}" for text in texts])
    rows, probabilities = (
        np.full((len(texts), LONGEST), model.eos_id),
        np.ones((len(texts), LONGEST)),
    )
    for text, log_probs in enumerate(generator.force([source] * len(texts), targets)):
        rows[text, : len(log_probs)] = targets[text]
        probabilities[text, : len(log_probs) - 1] = np.exp(log_probs[:-1])
    masses, masked = probabilities.prod(axis=1), exactly_masked(rows, probabilities)
    conditional = masses / masses.sum()

    def distance(shares: np.ndarray) -> str:
        return f"{np.abs(shares - conditional).sum() / 2:.3f}"

    numbers = np.unique(rows, return_inverse=True)[1] + 1
    numbers[rows == model.eos_id] = eos_id = rows.size + 1
    table = Tabulated(rows=numbers, probabilities=probabilities, eos_id=eos_id)
    found = {n: search(table, np.zeros(1), numbers, n, RUNS) for n in PARTICLES}
    padded = np.pad(source, (0, 16 - len(source)), constant_values=generator.source.pad_id)
    direct = search(model, padded, rows, DIRECT_PARTICLES, DIRECT_RUNS)

    def likeliest(shares: np.ndarray) -> str:
        return f"{texts[shares.argmax()]} ({shares.max():.2f})"

    distances = {"Prompt": prompt, "Masked": distance(masked)}
    distances |= {str(n): distance(shares) for n, (shares, _, _) in found.items()}
    details = {
        "Prompt": prompt,
        "Likeliest": likeliest(conditional),
        "Likeliest, masked": likeliest(masked),
        "Mass": f"{masses.sum():.2e}",
        "Estimate, table": f"{found[DIRECT_PARTICLES][1]:.2e}",
        "Estimate, model": f"{direct[1]:.2e}",
    }
    return distances, details, [calls for _, _, calls in found.values()]


def markdown(rows: list[dict]) -> str:
    return ResultTable([Column(key, key) for key in rows[0]], rows).markdown()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", default="hf:distilbert/distilgpt2")
    name = parser.parse_args().model
    generator = jaxgen.load(name)
    results = (study(generator, prompt, texts.split("|")) for prompt, texts in CHOICES.items())
    distances, details, calls = zip(*results, strict=True)
    means = [f"{mean:.1f}" for mean in np.mean(calls, axis=0)]
    cost = dict(zip(distances[0], ["Model calls for one output", "", *means], strict=True))
    page = f"""# Masked sampling against sequential Monte Carlo

Made by `python -m experiments.smc {name}`.

Each prompt must go on with one of ten texts, which the script lists, in the tokenizer's own split.
The texts were written for this study, and some pair a likely start with an unlikely end, which is
where masking fails. So the figures show what can happen, and are no average over real constraints.

## Distance from the conditional

Each figure is the total variation between the outputs and the exact conditional: 0 is right, and 1
is no overlap. "Masked" is computed exactly. The other columns are SMC with that many particles,
over {RUNS:,} searches on a table of the model's probabilities. One particle is masked sampling, so
the first two columns differ by chance alone.

{markdown([*distances, cost])}

## What is sampled, and the probability of the constraint

"Mass" is the exact probability that the model goes on with one of the texts. The estimates are the
mean of `exp(constraint_log_prob)` with {DIRECT_PARTICLES} particles,
over {RUNS:,} searches on the table and {DIRECT_RUNS} on the model.

{markdown(list(details))}
"""
    Path(__file__).with_suffix(".md").write_text(page, encoding="utf-8")
    print(page)


if __name__ == "__main__":
    main()
