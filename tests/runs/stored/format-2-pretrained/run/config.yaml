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
  source_kind: bpe
  target_kind: bpe
  source_size: 4000
  target_size: 4000
lengths:
  max_source: 64
  max_target: 64
  truncate_source: true
text:
  template: '{source}

    '
  chat: false
  source_language: null
  target_language: null
model:
  kind: pretrained
init:
  run: hf:llama
  source_vectors: null
  target_vectors: null
training:
  loss: cross-entropy
  epochs: 2.0
  batch_tokens: 128
  accumulate: 1
  shapes: 1
  optimizer: adamw
  learning_rate: 0.03
  schedule: linear
  warmup_steps: 20
  weight_decay: 0.05
  clip_norm: 1.0
  dropout: 0.05
  label_smoothing: 0.0
  precision: float32
  log_every: 100
  checkpoint_seconds: 300.0
  keep_checkpoints: 1
loss: {}
validation:
  every: 12.0
  size: 200
  metric: bleu
  lowercase: false
  language: null
  select_by: loss
  patience: 8
