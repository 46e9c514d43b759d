# DistilGPT-2 fine-tuned to describe restaurants, on as many as two cores get through in 6 minutes.
data: {dataset: e2e}
init: {run: "hf:distilbert/distilgpt2"}
training: {epochs: 0.035, batch_tokens: 256, shapes: 3}
validation: {lowercase: true, size: 100}
