# Flan-T5 fine-tuned to summarise dialogues, on as many as take about 45 CPU-minutes.
data: {dataset: dialogsum}
init: {run: "hf:google/flan-t5-small"}
text: {template: "Summarize: {source}"}
lengths: {max_source: 512, max_target: 128}
training: {epochs: 0.22, batch_tokens: 320, shapes: 6}
validation: {metric: rouge1, size: 100}
decoding: {alpha: 0.6}
