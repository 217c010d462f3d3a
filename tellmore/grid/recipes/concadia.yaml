# Tables 2 and 4 of Kreiss et al. (2022), and their control with shuffled images: 78 training runs.
models:
  ResNet-LSTM: {recipe: resnet-lstm, shuffled_images: true}
  DenseNet-LSTM: {recipe: densenet-lstm}
  OSCAR: {recipe: oscar}
targets: [description, caption]
contexts: [none, random_paragraph, paragraph, other]
seeds: [0, 1, 2]
