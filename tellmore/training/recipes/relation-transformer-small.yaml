# For a few thousand captioned images on a CPU. A grid of cells stands in for the detector, which would take hours.
model:
  hidden_size: 256
  intermediate_size: 1024
  encoder_layers: 1
  decoder_layers: 3
  dropout: 0.2
  attention_dropout: 0.0
  feature_dropout: 0.1
  normalise_regions: true
regions:
  detector: null
  grid: 4
  backbone: facebook/dinov2-small
min_word_count: 5
suppress_unknown: true
epochs: 8
batch_size: 16
schedule: cosine
learning_rate: 1.0e-3
warmup_steps: 300
weight_decay: 0.05
max_grad_norm: 1.0
ema_decay: 0.999
