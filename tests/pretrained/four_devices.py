"""Decodes on four simulated devices, and prints what `test_placement` compares."""

import dataclasses
import json
import sys

import jax

import jaxgen
from jaxgen.decoding import platforms

LINES = ["a b", "", "c a b c", "b", "ab ca"]


def bytes_on_each(generator):
    buffers = {
        (shard.device.id, shard.data.unsafe_buffer_pointer()): shard.data.nbytes
        for leaf in jax.tree.leaves(generator.model)
        for shard in leaf.addressable_shards
    }
    return [sum(size for (on, _), size in buffers.items() if on == n) for n in range(4)]


def outcome(name, device_bytes, **options):
    with platforms.using(dataclasses.replace(platforms.ACCELERATOR, device_bytes=device_bytes)):
        generator = jaxgen.load(name, **options)
    with platforms.using(platforms.ACCELERATOR):
        found = [one for (one,) in generator.stream(LINES, "beam", width=3, max_length=8)]
    return {
        "bytes": bytes_on_each(generator),
        "tokens": [one.tokens for one in found],
        "log_probs": [one.log_prob for one in found if one.tokens],
    }


if __name__ == "__main__":
    name, precision = sys.argv[1:]
    whole = outcome(name, 1 << 30, precision=precision)
    sharded = outcome(name, whole["bytes"][0] - 1, precision=precision)
    print(json.dumps([whole, sharded]))
