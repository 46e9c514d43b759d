format_version: 2
seed: 0
data:
  source: train.de
  target: train.en
  valid_source: val.de
  valid_target: val.en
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
  source_kind: word
  target_kind: word
  source_size: 500
  target_size: 300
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
  kind: code/model.kind/gru.py:GRU
  size: 16
init:
  run: null
  source_vectors: null
  target_vectors: null
training:
  loss: cross-entropy
  epochs: 12.0
  batch_tokens: 128
  accumulate: 1
  shapes: 1
  optimizer: adamw
  learning_rate: 0.03
  schedule: linear
  warmup_steps: 50
  weight_decay: 0.05
  clip_norm: 1.0
  dropout: 0.0
  label_smoothing: 0.1
  precision: float32
  log_every: 100
  checkpoint_seconds: 60.0
  keep_checkpoints: 1
loss: {}
validation:
  every: 12.0
  size: null
  metric: bleu
  lowercase: false
  language: null
  select_by: loss
  patience: 8
