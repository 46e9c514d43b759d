# English spelling to pronunciation: what `jaxgen demo` trains.
data: {dataset: cmudict}
vocabulary: {source_kind: char, target_kind: word}
model: {attention: bilinear, embedding_size: 64, hidden_size: 192}
training: {epochs: 1.2, batch_tokens: 1024, shapes: 3, weight_decay: 0.1, dropout: 0.02}
validation: {every: 2, metric: wer}
