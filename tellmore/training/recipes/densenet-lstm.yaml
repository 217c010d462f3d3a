# Kreiss et al. (2022), appendix B.1. The backbone has torchvision's weights, as theirs had.
model:
  type: context_lstm
  hidden_size: 1280
  embedding_size: 512
  attention_size: 512
  attention_grid: 14
  dropout: 0.5
  attention_penalty: 1.0
  max_text_length: 50
encoders:
  backbone: timm/densenet161.tv_in1k
  backbone_size: 256
  grid: 8
  context_encoder: google-bert/bert-base-uncased
  max_context_length: 52
batch_size: 32
schedule: constant
learning_rate: 4.0e-4
max_grad_value: 5.0
