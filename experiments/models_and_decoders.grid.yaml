# Four decoders. The two that sample get both seeds.
seed: [1, 2]
greedy:
beam: {width: 5}
sample: {top_p: 0.5}
mbr: {samples: 16}
