# German captions to English, for trying things out.
data: {dataset: multi30k, source_field: de, target_field: en}
vocabulary: {source_size: 7000, target_size: 3600}
training: {epochs: 2.4, batch_tokens: 1280, shapes: 4, weight_decay: 0.25, dropout: 0.05}
validation: {every: 3}
