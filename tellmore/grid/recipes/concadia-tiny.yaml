# The whole grid with tiny models and one seed. It shows that everything runs, and says nothing of quality.
models:
  ResNet-LSTM: {recipe: resnet-lstm-tiny, shuffled_images: true}
  DenseNet-LSTM: {recipe: densenet-lstm-tiny}
  OSCAR: {recipe: oscar-tiny}
targets: [description, caption]
contexts: [none, random_paragraph, paragraph, other]
seeds: [0]
overrides: [epochs=2]
max_new_tokens: 20
