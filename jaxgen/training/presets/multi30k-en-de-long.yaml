# English captions to German, lowercased and tokenized, as in published work.
data: {dataset: multi30k/tokenized, source_field: en, target_field: de}
vocabulary: {source_size: 6000, target_size: 5000}
training: {epochs: 14, batch_tokens: 2048, shapes: 6, weight_decay: 0.22, dropout: 0.2}
validation: {every: 2}
