format_version: 2
seed: 1
data:
  source: null
  target: null
  valid_source: null
  valid_target: null
  pairs: train.tsv
  valid_pairs: valid.tsv
  dataset: null
  source_field: '2'
  target_field: '1'
  header: null
  encoding: utf-8-sig
vocabulary:
  source_kind: word
  target_kind: word
  source_size: 100
  target_size: 100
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
  embedding_size: 4
  hidden_size: 4
  layers: 1
  bidirectional: false
  reverse_source: false
  first_state: zero
  embeddings: separate
  tied_output: true
  attention: none
  input_feeding: false
  copy_source: false
init:
  run: null
  source_vectors: null
  target_vectors: null
training:
  loss: cross-entropy
  epochs: 2.0
  batch_tokens: 64
  accumulate: 1
  shapes: 1
  optimizer: adamw
  learning_rate: 0.008
  schedule: linear
  warmup_steps: 50
  weight_decay: 0.25
  clip_norm: 1.0
  dropout: 0.1
  label_smoothing: 0.1
  precision: auto
  log_every: 50
  checkpoint_seconds: 60.0
  keep_checkpoints: 2
loss: {}
validation:
  every: 2.0
  size: null
  metric: bleu
  lowercase: false
  language: null
  select_by: loss
  patience: 8
