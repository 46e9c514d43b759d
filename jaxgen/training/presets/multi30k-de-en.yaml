data: {dataset: multi30k, source_field: de, target_field: en}
