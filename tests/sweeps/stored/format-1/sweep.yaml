settings:
  data: {source: train.de, target: train.en, valid_source: test.de, valid_target: test.en}
  vocabulary: {source_kind: word, target_kind: word}
  model: {embedding_size: 4, hidden_size: 4, bidirectional: false, attention: none}
  training: {epochs: 2, batch_tokens: 64, shapes: 1, optimizer: adamw}
  validation: {every: 1}
seeds: [1, 2]
decoding: {decoder: greedy}
