# Restaurant records to descriptions, with copying.
data: {dataset: e2e}
vocabulary: {target_size: 1000}
model: {embeddings: shared, copy_source: true, embedding_size: 64, hidden_size: 192}
training: {epochs: 2, batch_tokens: 2048, shapes: 4, weight_decay: 0.1, dropout: 0.08}
validation: {every: 1, lowercase: true}
