# Three seeds of each model, for two epochs. The Transformer has the settings that suit the LSTM.
base: multi30k-de-en-short
grid:
  model.kind: [lstm, transformer]
seeds: [1, 2, 3]
decoding: {decoder: greedy}
