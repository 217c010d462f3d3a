# For trying things out: about a minute for 200 images on a CPU.
model:
  hidden_size: 128
  intermediate_size: 256
  encoder_layers: 1
  decoder_layers: 2
  num_attention_heads: 4
  dropout: 0.0
  feature_dropout: 0.1
regions:
  detector: null
  grid: 3
  backbone: timm/resnet18.a1_in1k
min_word_count: 1
epochs: 12
batch_size: 8
schedule: cosine
learning_rate: 2.0e-3
warmup_steps: 40
max_grad_norm: 1.0
