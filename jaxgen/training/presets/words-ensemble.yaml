# Pronunciation or inflection, from your own data: four models, each with the defaults for words.
training: {ensemble: 4}
