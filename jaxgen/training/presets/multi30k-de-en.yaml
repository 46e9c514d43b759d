# German captions to English. Tuned on the validation set.
data: {dataset: multi30k, source_field: de, target_field: en}
vocabulary: {source_size: 7000, target_size: 3600}
training: {epochs: 5, batch_tokens: 1536, shapes: 5, weight_decay: 0.25, dropout: 0.1}
validation: {every: 2.5}
