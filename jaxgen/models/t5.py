"""T5 (Raffel et al. 2020) and Flan-T5 for inference, written for one example, as a step model."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float, Int

from jaxgen.decoding.cache import Cache
from jaxgen.models.linear import Linear
from jaxgen.models.precision import full_precision
from jaxgen.models.t5_checkpoint import Checkpoint, T5Config

_MASKED = -1e30  # Not minus infinity, so that a source of padding alone gives no NaN.
_QUERIES_AT_ONCE = 256  # keeps the encoder's memory linear in the length

Vector = Float[Array, "*length width"]
Heads = Float[Array, "heads size"]
KeysAndValues = tuple[Float[Array, "heads source size"], Float[Array, "heads source size"]]


class Memory(NamedTuple):
    layers: tuple[KeysAndValues, ...]
    padding: Float[Array, " source"]


class State(NamedTuple):
    caches: tuple[Cache, ...]
    weights: Float[Array, " source"]


class T5(nnx.Module):
    """Sources are token ids, padded with `pad_id`."""

    def __init__(self, saved: Checkpoint) -> None:
        self.config = config = saved.config
        self.pad_id, self.eos_id = config.pad_token_id, config.eos_token_id
        self.bos_id = config.decoder_start_token_id
        self.max_length = config.n_positions
        table = config.vocab_size, config.d_model
        self.embedding = _parameter(saved.read("shared", *table))
        self.encoder = Stack(saved.within("encoder"), config.num_layers, is_decoder=False)
        depth = config.num_decoder_layers or config.num_layers
        self.decoder = Stack(saved.within("decoder"), depth, is_decoder=True)
        self.output = Linear(saved.read("lm_head" if saved.has("lm_head") else "shared", *table))

    def with_max_length(self, max_length: int) -> "T5":
        model = nnx.clone(self)
        model.max_length = max_length
        return model

    @full_precision
    def init(self, source: Int[Array, " source"]) -> tuple[Memory, State]:
        padding = jnp.where(source == self.pad_id, _MASKED, 0).astype(jnp.float32)
        states = self.embedding[...][source]
        for layer in self.encoder.layers:
            states += layer.attention.within(states, self.encoder.bias, padding)
            states += layer.feedforward(states)
        states = self.encoder.norm(states)

        layers = tuple(layer.cross_attention.remember(states) for layer in self.decoder.layers)
        entry = jnp.zeros((self.config.num_heads, self.config.d_kv), jnp.float32)
        cache = Cache.empty(self.max_length, (entry, entry))
        return Memory(layers, padding), State((cache,) * len(layers), jnp.zeros_like(padding))

    @full_precision
    def step(
        self, memory: Memory, state: State, token: Int[Array, ""], position: Int[Array, ""]
    ) -> tuple[Float[Array, " vocabulary"], State]:
        hidden, caches = self.embedding[...][token], []
        layers = zip(self.decoder.layers, state.caches, memory.layers, strict=True)
        for layer, cache, source in layers:
            attended, cache = layer.attention.backwards(hidden, self.decoder.bias, cache, position)
            caches.append(cache)
            hidden += attended
            attended, weights = layer.cross_attention.across(hidden, source, memory.padding)
            hidden += attended
            hidden += layer.feedforward(hidden)
        hidden = self.decoder.norm(hidden) * self.config.output_scale
        return self.output(hidden), State(tuple(caches), weights.mean(axis=0))

    def attention(self, memory: Memory, state: State) -> Float[Array, " source"]:
        """The last layer's weights over the source, averaged over its heads."""
        return state.weights


class Stack(nnx.Module):
    def __init__(self, saved: Checkpoint, depth: int, is_decoder: bool) -> None:
        self.layers = nnx.List(
            Layer(saved.within(f"block.{n}.layer"), is_decoder) for n in range(depth)
        )
        self.bias = PositionBias(saved.within("block.0.layer.0.SelfAttention"), is_decoder)
        self.norm = Norm(saved, "final_layer_norm")


class Layer(nnx.Module):
    def __init__(self, saved: Checkpoint, is_decoder: bool) -> None:
        self.attention = Attention(saved.within("0"), "SelfAttention")
        if is_decoder:
            self.cross_attention = Attention(saved.within("1"), "EncDecAttention")
        self.feedforward = FeedForward(saved.within("2" if is_decoder else "1"))


class Attention(nnx.Module):
    def __init__(self, saved: Checkpoint, name: str) -> None:
        config = saved.config
        self.heads, inner = config.num_heads, config.num_heads * config.d_kv
        self.norm = Norm(saved, "layer_norm")
        self.query, self.key, self.value = (
            Linear(saved.read(f"{name}.{part}", inner, config.d_model)) for part in "qkv"
        )
        self.out = Linear(saved.read(f"{name}.o", config.d_model, inner))

    def remember(self, states: Vector) -> KeysAndValues:
        keys, values = self._split(self.key(states)), self._split(self.value(states))
        return keys.swapaxes(0, 1), values.swapaxes(0, 1)

    def within(self, states: Vector, bias: "PositionBias", padding: Array) -> Vector:
        """Every position attends to every other."""
        states, positions = self.norm(states), jnp.arange(padding.size)
        source = self.remember(states)

        def look(one: tuple[Heads, Array]) -> Array:
            query, position = one
            return _attend(query, source, bias(positions - position).T + padding)[0]

        queries = self._split(self.query(states)), positions
        return self.out(jax.lax.map(look, queries, batch_size=_QUERIES_AT_ONCE))

    def across(self, hidden: Vector, source: KeysAndValues, padding: Array) -> tuple[Vector, Array]:
        attended, weights = _attend(self._split(self.query(self.norm(hidden))), source, padding)
        return self.out(attended), weights

    def backwards(
        self, hidden: Vector, bias: "PositionBias", cache: Cache, position: Int[Array, ""]
    ) -> tuple[Vector, Cache]:
        """One position attends to itself and those before, with the softmax a block at a time."""
        hidden = self.norm(hidden)
        query, key, value = (self._split(f(hidden)) for f in (self.query, self.key, self.value))
        cache = cache.write(position, (key, value))

        def update(sums: tuple, block: tuple[Array, Array], positions: Array) -> tuple:
            (peak, total, attended), (keys, values) = sums, block
            scores = (query * keys).sum(-1) + bias(positions - position)
            scores = jnp.where(positions[:, None] <= position, scores, _MASKED)
            # Python's reductions unroll, and so fuse with the reading of the block.
            new_peak = functools.reduce(jnp.maximum, scores, peak)
            weights, decay = jnp.exp(scores - new_peak), jnp.exp(peak - new_peak)
            attended = decay[:, None] * attended + sum(weights[..., None] * values)
            return new_peak, decay * total + sum(weights), attended

        zeros = jnp.zeros_like(query)
        _, total, attended = cache.fold(update, (zeros[:, 0] + _MASKED, zeros[:, 0], zeros))
        return self.out((attended / total[:, None]).ravel()), cache

    def _split(self, vector: Vector) -> Float[Array, "*length heads size"]:
        return vector.reshape(*vector.shape[:-1], self.heads, -1)


def _attend(query: Heads, source: KeysAndValues, bias: Array) -> tuple[Array, Array]:
    keys, values = source
    weights = jax.nn.softmax(jnp.einsum("hd,hsd->hs", query, keys) + bias)
    return jnp.einsum("hs,hsd->hd", weights, values).ravel(), weights


class PositionBias(nnx.Module):
    """A learned score for each head and each bucket of distances from the query."""

    def __init__(self, saved: Checkpoint, is_decoder: bool) -> None:
        config = saved.config
        shape = config.relative_attention_num_buckets, config.num_heads
        table = saved.read("relative_attention_bias", *shape)
        self.reach = config.relative_attention_max_distance
        offsets = np.arange(-self.reach, self.reach + 1)
        self.by_offset = _parameter(table[_buckets(offsets, config, is_decoder)])

    def __call__(self, offsets: Int[Array, " keys"]) -> Float[Array, "keys heads"]:
        return self.by_offset[...][jnp.clip(offsets, -self.reach, self.reach) + self.reach]


def _buckets(offsets: np.ndarray, config: T5Config, is_decoder: bool) -> np.ndarray:
    """Near keys have a bucket each, and far ones share them on a logarithmic scale."""
    per_side = config.relative_attention_num_buckets // (1 if is_decoder else 2)
    near, distances = per_side // 2, np.abs(offsets)
    share = np.log2(np.maximum(distances / near, 1))
    share /= np.log2(config.relative_attention_max_distance / near)
    far = np.minimum(near + (share * (per_side - near)).astype(int), per_side - 1)
    return np.where(distances < near, distances, far) + (offsets > 0) * (not is_decoder) * per_side


class FeedForward(nnx.Module):
    def __init__(self, saved: Checkpoint) -> None:
        width, inner = saved.config.d_model, saved.config.d_ff
        self.is_gated = saved.config.feed_forward_proj == "gated-gelu"
        self.norm = Norm(saved, "layer_norm")
        read = saved.within("DenseReluDense").read
        self.up = Linear(read("wi_1" if self.is_gated else "wi", inner, width))
        if self.is_gated:
            self.gate = Linear(read("wi_0", inner, width))
        self.down = Linear(read("wo", width, inner))

    def __call__(self, hidden: Vector) -> Vector:
        hidden = self.norm(hidden)
        if self.is_gated:
            return self.down(jax.nn.gelu(self.gate(hidden)) * self.up(hidden))
        return self.down(jax.nn.relu(self.up(hidden)))


class Norm(nnx.Module):
    def __init__(self, saved: Checkpoint, name: str) -> None:
        self.scale = _parameter(saved.read(name, saved.config.d_model))
        self.epsilon = saved.config.layer_norm_epsilon

    def __call__(self, hidden: Vector) -> Vector:
        mean_square = (hidden**2).mean(axis=-1, keepdims=True)
        return hidden * jax.lax.rsqrt(mean_square + self.epsilon) * self.scale[...]


def _parameter(value: np.ndarray) -> nnx.Param:
    return nnx.Param(jax.device_put(value))
