format_version: 3
seed: 0
data:
  source: null
  target: null
  valid_source: null
  valid_target: null
  pairs: null
  valid_pairs: null
  dataset: null
  train_split: null
  valid_split: null
  test_split: null
  source_field: null
  target_field: null
  header: null
  encoding: utf-8-sig
vocabulary:
  source_kind: char
  target_kind: char
  source_size: 300
  target_size: 100
  decompose_source: false
  decompose_target: false
  columns: text,tags
lengths:
  max_source: 512
  max_target: 256
  truncate_source: false
text:
  template: null
  chat: false
  source_language: null
  target_language: null
model:
  kind: lstm
  embedding_size: 16
  hidden_size: 32
  layers: 1
  bidirectional: true
  reverse_source: false
  first_state: zero
  embeddings: separate
  tied_output: true
  attention: bilinear
  input_feeding: false
  copy_source: true
init:
  run: null
  source_vectors: null
  target_vectors: null
training:
  loss: cross-entropy
  epochs: 20.0
  batch_tokens: 64
  accumulate: 1
  shapes: 1
  optimizer: muon
  learning_rate: 0.008
  schedule: linear
  warmup_steps: 50
  weight_decay: 0.25
  clip_norm: 1.0
  dropout: 0.2
  label_smoothing: 0.1
  precision: float32
  log_every: 50
  checkpoint_seconds: 60.0
  keep_checkpoints: 1
loss: {}
validation:
  every: 20.0
  size: null
  metric: accuracy
  lowercase: false
  language: null
  select_by: loss
  patience: 8
decoding:
  decoder: null
  width: 3
  alpha: 0.5
  length_penalty: null
  rule: null
  stop: null
  word_reward: null
  coverage: null
  min_length: 2
  max_length: null
  no_repeated_ngrams: null
  repetition_penalty: null
  temperature: null
  top_k: null
  top_p: null
  min_p: null
