"""Reading files and data sets, the tokenizer, and batches."""
