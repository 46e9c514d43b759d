"""Runs transformers' `generate` on a table model. JSON in, JSON out; needs no jaxgen."""

import json
import sys

import torch
import transformers
from transformers.modeling_outputs import CausalLMOutputWithPast

job = json.load(sys.stdin)
table = torch.tensor(job["logits"])
torch.set_num_threads(1)


class Config(transformers.PretrainedConfig):
    model_type = "table"


class Table(transformers.PreTrainedModel, transformers.GenerationMixin):
    """The prompt is the start token alone. The source is the node that hashing starts from."""

    config_class = Config

    def __init__(self):
        super().__init__(Config(vocab_size=table.shape[1], num_hidden_layers=1))
        self.logits = torch.nn.Parameter(table)
        self.first_node = 0

    def forward(self, input_ids, attention_mask=None, **unused):
        node = torch.full(input_ids.shape[:1], self.first_node)
        for tokens in input_ids.T:
            node = (node * 47 + tokens + 1) % len(table)
        return CausalLMOutputWithPast(logits=self.logits[node][:, None])


def generate(model, first_node, limit):
    model.first_node = first_node
    found = model.generate(
        torch.tensor([[job["bos"]]]),
        attention_mask=torch.ones(1, 1, dtype=torch.long),
        max_new_tokens=limit,
        eos_token_id=job["eos"],
        pad_token_id=job["eos"],
        use_cache=False,
        output_scores=True,
        return_dict_in_generate=True,
        **job["settings"],
    )
    rows = [row[1:] for row in found.sequences.tolist()]
    tokens = [row[: row.index(job["eos"]) + 1] if job["eos"] in row else row for row in rows]
    return {"tokens": tokens, "scores": found.sequences_scores.tolist()}


model = Table().eval()
json.dump([generate(model, *example) for example in job["examples"]], sys.stdout)
