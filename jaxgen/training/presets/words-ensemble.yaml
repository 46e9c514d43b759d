# Pronunciation or inflection, from your own data: five models, each with the defaults for words.
training: {ensemble: 5}
