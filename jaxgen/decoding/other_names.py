"""What other tools call our settings: transformers, fairseq, OpenNMT, CTranslate2 and vLLM."""

_OTHER_NAMES = {
    "width": "num_beams beam_size beam beams beam_width num_beam",
    "n_best for a beam, and samples for sampling": (
        "num_return_sequences num_hypotheses nbest num_samples n best_of"
    ),
    "alpha": "length_penalty lenpen length_alpha length_normalization",
    "max_length, which counts only generated tokens": (
        "max_new_tokens max_tokens max_len max_len_b max_decoding_length max_output_length"
    ),
    "min_length": "min_new_tokens min_tokens min_len min_decoding_length",
    "no_repeated_ngrams": "no_repeat_ngram_size block_ngram_repeat",
    "stop, which may be finished, heuristic or bound": "early_stopping",
    "the decoder 'sample'": "do_sample sampling",
    "temperature": "sampling_temperature random_sampling_temp",
    "top_k": "topk sampling_topk random_sampling_topk",
    "top_p": "topp sampling_topp random_sampling_topp",
    "epsilon": "epsilon_cutoff",
    "groups, of the decoder 'diverse-beam'": "num_beam_groups diverse_beam_groups",
    "diversity, of the decoder 'diverse-beam'": "diversity_penalty diverse_beam_strength",
    "coverage": "coverage_penalty",
    "banned": "bad_words bad_words_ids suppress_sequences",
    "phrases": "force_words force_words_ids",
    "prefix": "target_prefix",
}
_OURS = {name: ours for ours, names in _OTHER_NAMES.items() for name in names.split()}


def our_name(key: str) -> str | None:
    """
    >>> our_name("num_beams"), our_name("--beam-size"), our_name("width")
    ('width', 'width', None)
    """
    return _OURS.get(key.lstrip("-").replace("-", "_"))
