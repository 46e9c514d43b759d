# Three seeds of each model, for one epoch. The Transformer has the settings that suit the LSTM.
base: multi30k-de-en-short
settings: {training.epochs: 1, training.shapes: 2}
grid:
  model.kind: [lstm, transformer]
seeds: [1, 2, 3]
decoding: {decoder: greedy}
