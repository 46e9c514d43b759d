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
    """Hashing starts from a node, and reads the last token of the prompt and all after it."""

    config_class = Config

    def __init__(self):
        super().__init__(Config(vocab_size=table.shape[1], num_hidden_layers=1))
        self.logits = torch.nn.Parameter(table)
        self.first_node = self.unread = 0

    def forward(self, input_ids, attention_mask=None, **unused):
        node = torch.full(input_ids.shape[:1], self.first_node)
        for tokens in input_ids.T[self.unread :]:
            node = (node * 47 + tokens + 1) % len(table)
        return CausalLMOutputWithPast(logits=self.logits[node][:, None])


def generate(model, settings, first_node, prompt, limit):
    model.first_node, model.unread = first_node, len(prompt) - 1
    found = model.generate(
        torch.tensor([prompt]),
        attention_mask=torch.ones(1, len(prompt), dtype=torch.long),
        max_new_tokens=limit,
        eos_token_id=job["ends"],
        pad_token_id=job["ends"][0],
        use_cache=False,
        output_scores=True,
        return_dict_in_generate=True,
        **settings,
    )
    tokens = [up_to_end(row[len(prompt) :]) for row in found.sequences.tolist()]
    scores = found.sequences_scores.tolist() if "sequences_scores" in found else None
    return {"tokens": tokens, "scores": scores}


def up_to_end(row):
    return next((row[: n + 1] for n, token in enumerate(row) if token in job["ends"]), row)


model = Table().eval()
found = [[generate(model, each, *one) for one in job["examples"]] for each in job["settings"]]
json.dump(found, sys.stdout)
