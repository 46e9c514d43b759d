# Dialogues to their summaries, with copying.
data: {dataset: dialogsum}
vocabulary: {target_size: 4000}
lengths: {max_source: 320, truncate_source: true, max_target: 128}
model: {embeddings: shared, copy_source: true}
training: {epochs: 4, batch_tokens: 1024, shapes: 5, weight_decay: 0.15, dropout: 0.08}
validation: {every: 2, metric: rouge2}
decoding: {alpha: 1.3, no_repeated_ngrams: 3}
