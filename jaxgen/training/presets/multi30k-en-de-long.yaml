# English captions to German, lowercased and tokenized, as in published work.
data: {dataset: multi30k/tokenized, source_field: en, target_field: de}
vocabulary: {source_size: 6000, target_size: 5000}
training: {loss: r-drop, epochs: 20, batch_tokens: 2048, shapes: 8, weight_decay: 0.16, dropout: 0.2}
loss: {weight: 3}
validation: {every: 2}
