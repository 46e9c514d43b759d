"""Models small enough to enumerate, and plain-Python answers about them."""

import functools
import itertools

import jax
import jax.numpy as jnp
import numpy as np

from jaxgen import decoding
from jaxgen.decoding.part import Part, static

PAD, BOS, EOS = 0, 1, 2
NODES = 1009
SOURCE_LENGTH = 3


class Table:
    """A random next-token distribution for every source and prefix, found by hashing them."""

    def __init__(self, seed=0, vocab=5, sharpness=1.5, end_bias=0.0, ends=(EOS,)):
        random = np.random.default_rng(seed)
        logits = sharpness * random.standard_normal((NODES, vocab))
        logits[:, EOS] += end_bias
        self.vocab, self.ends = vocab, ends
        self.logits = logits.astype(np.float32)
        self.weights = random.dirichlet(np.full(SOURCE_LENGTH, 0.5), NODES).astype(np.float32)

    @property
    def model(self):
        params = self.logits, self.weights
        ids = {"bos_id": BOS, "eos_id": EOS, "eos_ids": self.ends}
        return decoding.FunctionModel(params, init=_init, step=_step, attention=_attention, **ids)

    def next(self, source, prefix):
        """The log-probability of each token after `prefix`."""
        logits = self.logits[self._node(source, prefix)].astype(float)
        return logits - np.logaddexp.reduce(logits)

    def token_log_probs(self, source, tokens):
        return np.array([self.next(source, tokens[:n])[token] for n, token in enumerate(tokens)])

    def log_prob(self, source, tokens):
        return self.token_log_probs(source, tokens).sum()

    def attention(self, source, tokens):
        return self.weights[[self._node(source, tokens[:n]) for n in range(len(tokens))]]

    def outputs(self, limit):
        """Every output of at most `limit` tokens, the end token included."""
        words = [token for token in range(self.vocab) if token not in self.ends]
        bodies = (body for n in range(limit) for body in itertools.product(words, repeat=n))
        return [(*body, end) for body in bodies for end in self.ends]

    def ranked(self, source, limit, alpha=0.0):
        """Brute force: every output and its score, best first."""
        scored = [(y, self.log_prob(source, y) / len(y) ** alpha) for y in self.outputs(limit)]
        return sorted(scored, key=lambda pair: -pair[1])

    def first_node(self, source):
        return int(np.dot(source[:SOURCE_LENGTH], [1, 37, 211])) % NODES

    def _node(self, source, prefix):
        return functools.reduce(_child, (BOS, *prefix), self.first_node(source))


def _child(node, token):
    return (node * 47 + token + 1) % NODES


def _init(params, source):
    return None, jnp.dot(source[:SOURCE_LENGTH], jnp.array([1, 37, 211])) % NODES


def _step(params, memory, node, token, position):
    node = _child(node, token)
    return params[0][node], node


def _attention(params, memory, node):
    return params[1][node]


def bigram_model(after, **members):
    """`after[token]` is the probability of each next token."""
    return _Bigrams(after=np.float32(after), **members)


class _Bigrams(Part):
    after: np.ndarray
    bos_id: int = BOS
    eos_id: int = EOS
    eos_ids: tuple = static(default=())
    ends_at: int = 2**30

    def init(self, source):
        return None, None

    def step(self, memory, state, token, position):
        only_end = jnp.arange(self.after.shape[1]) == self.eos_id
        return jnp.log(jnp.where(position < self.ends_at, self.after[token], only_end)), state


def worked_example():
    """Over a, b and the end, which is certain after two tokens. Greedy search loses on it."""
    after = [[0.3, 0.4, 0.3], [0.1, 0.8, 0.1], [0, 0, 1], [0.5, 0.4, 0.1]]
    return bigram_model(after, bos_id=3, ends_at=2)


def lstm(seed=0, vocab=5):
    from jaxgen.models.lstm.settings import LSTMSettings
    from jaxgen.models.spec import ModelSpec

    spec = ModelSpec(LSTMSettings(embedding_size=8, hidden_size=8), 20, vocab)
    return spec.assemble(spec.initial_weights(seed))


def make_sources(count, seed=0):
    """Token ids, some of them ending in padding."""
    sources = np.random.default_rng(seed).integers(3, 20, (count, SOURCE_LENGTH), np.int32)
    sources[::3, -1] = PAD
    return sources


def outputs_of(found, *index):
    """One example's token tuples, best first, without the empty places."""
    tokens, lengths = np.asarray(found.tokens)[index], np.asarray(found.lengths)[index]
    return [tuple(row[:n].tolist()) for row, n in zip(tokens, lengths, strict=True) if n]


def stepped_logits(model, source, tokens):
    """Teacher forcing for any step model, by a Python loop that shares nothing with the library."""
    memory, state = _jit_init(model, source)
    for position, last in enumerate((model.bos_id, *tokens[:-1])):
        logits, state = _jit_step(model, memory, state, np.int32(last), np.int32(position))
        yield np.asarray(logits, float)


def stepped_log_probs(model, source, tokens):
    steps = zip(stepped_logits(model, source, tokens), tokens, strict=True)
    return np.array([logits[token] - np.logaddexp.reduce(logits) for logits, token in steps])


_jit_init = jax.jit(lambda model, source: model.init(source))
_jit_step = jax.jit(lambda model, *arguments: model.step(*arguments))


def assert_same(left, right):
    """Results agree, but for rounding."""
    jax.tree.map(functools.partial(np.testing.assert_allclose, atol=2e-5), left, right)
