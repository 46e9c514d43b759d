# German to English: two model sizes, five draws of the rates, three seeds. Each size's 15 trials
# train as one program on one GPU.
base: multi30k-de-en
grid:
  model.hidden_size: [256, 512]
random:
  trials: 5
  seed: 0
  training.learning_rate: {log_uniform: [3e-3, 3e-2]}
  training.dropout: {uniform: [0.1, 0.4]}
seeds: [1, 2, 3]
decoding: {decoder: beam, width: 5}
scoring: {metrics: [bleu, chrf], test: true}
slurm: {gres: "gpu:1", cpus-per-task: 4, mem: 32G, time: "1:00:00"}
