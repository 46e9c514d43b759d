# The presets as they were when sweeps had format 1, which kept no copy. Never edit this.
cmudict:
  data: {dataset: cmudict}
  vocabulary: {source_kind: char, target_kind: word}
  model: {embedding_size: 64, hidden_size: 192}
  training: {epochs: 1.2, batch_tokens: 1024, shapes: 3, weight_decay: 0.1, dropout: 0.02}
  validation: {every: 2, metric: wer}
dialogsum:
  data: {dataset: dialogsum}
  vocabulary: {target_size: 4000}
  lengths: {max_source: 320, truncate_source: true, max_target: 128}
  model: {embeddings: shared, copy_source: true}
  training: {epochs: 4, batch_tokens: 1024, shapes: 5, weight_decay: 0.15, dropout: 0.08}
  validation: {every: 2, metric: rouge2}
e2e:
  data: {dataset: e2e}
  vocabulary: {target_size: 1000}
  model: {embeddings: shared, copy_source: true, embedding_size: 64, hidden_size: 192}
  training: {epochs: 2, batch_tokens: 2048, shapes: 4, weight_decay: 0.1, dropout: 0.08}
  validation: {every: 1, lowercase: true}
multi30k-de-en-short:
  data: {dataset: multi30k, source_field: de, target_field: en}
  vocabulary: {source_size: 7000, target_size: 3600}
  training: {epochs: 2, batch_tokens: 1280, shapes: 4, weight_decay: 0.25, dropout: 0.05}
  validation: {every: 2}
multi30k-de-en:
  data: {dataset: multi30k, source_field: de, target_field: en}
  vocabulary: {source_size: 7000, target_size: 3600}
  training: {epochs: 5, batch_tokens: 1536, shapes: 5, weight_decay: 0.25, dropout: 0.1}
  validation: {every: 2.5}
