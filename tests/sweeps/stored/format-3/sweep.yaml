settings:
  data: {pairs: train.tsv, valid_pairs: valid.tsv, source_field: 2, target_field: 1}
  vocabulary: {source_kind: word, target_kind: word}
  model: {embedding_size: 4, hidden_size: 4, bidirectional: false, attention: none}
  training: {epochs: 2, batch_tokens: 64, shapes: 1, optimizer: adamw}
  validation: {every: 2}
grid:
  training.dropout: 0.1
seeds: [1]
decoding: {width: 2, allowed: test.en}
scoring: {test_source: test.de, test_ref: test.en, lowercase: true}
