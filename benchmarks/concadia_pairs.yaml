# Caption to description with a blank image. benchmarks/concadia_pairs.py makes the data.
models:
  OSCAR:
    recipe: oscar-small
    overrides: [regions.grid=1, regions.backbone=timm/resnet18.a1_in1k, validation_images=300]
targets: [description]
contexts: [caption, random_caption]
seeds: [0]
