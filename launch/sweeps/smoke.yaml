# Four tiny trials that learn to spell out numbers. It needs no network, and shows whether a
# machine or a cluster is set up: jaxgen sweep launch/sweeps/smoke.yaml --out runs/smoke
settings:
  data: {pairs: numbers.tsv}
  vocabulary: {source_kind: char, target_kind: word}
  model: {embedding_size: 16, hidden_size: 32}
  training: {epochs: 8, batch_tokens: 256, shapes: 1, optimizer: adamw, dropout: 0, log_every: 10}
  validation: {every: 2}
grid:
  training.learning_rate: [0.003, 0.03]
seeds: [1, 2]
decoding: {decoder: beam, width: 2}
slurm: {time: 10}
