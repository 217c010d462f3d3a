# Herdade et al. (2019), as Ilinykh and Dobnik (2022) trained it on Tell-me-more.
model:
  hidden_size: 512
  intermediate_size: 2048
  encoder_layers: 6
  decoder_layers: 6
  num_attention_heads: 8
  dropout: 0.1
  feature_dropout: 0.5
  max_text_length: 100
regions:
  detector: facebook/detr-resnet-50
  max_regions: 36
  backbone: timm/resnet50.a1_in1k
epochs: 30
batch_size: 15
schedule: noam
learning_rate: 4.4194e-4  # Noam's peak: (hidden_size x warmup_steps) ** -0.5
warmup_steps: 10000
adam_betas: [0.9, 0.98]
adam_epsilon: 1.0e-9
