# Caption to description with a blank image. benchmarks/concadia_pairs.py makes the data.
models:
  LSTM:
    recipe: resnet-lstm-small
    overrides:
      - model.copy_context=true
      - model.copy_bias=2
      - model.max_text_length=32
      - encoders.backbone=timm/resnet18.a1_in1k
      - encoders.grid=1
      - max_words=3000
      - validation_images=300
targets: [description]
contexts: [caption, random_caption]
seeds: [0]
