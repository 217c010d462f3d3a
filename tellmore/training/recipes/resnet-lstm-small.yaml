# For a few thousand images on a CPU.
model:
  type: context_lstm
  hidden_size: 256
  embedding_size: 192
  attention_size: 128
  attention_grid: null
  context_pooling: mean
  dropout: 0.3
  attention_penalty: 0.1
encoders:
  backbone: timm/resnet50.a1_in1k
  backbone_size: 224
  grid: 7
  context_encoder: sentence-transformers/all-MiniLM-L6-v2
min_word_count: 5
group_by_length: true
epochs: 4
batch_size: 32
schedule: cosine
learning_rate: 3.0e-3
warmup_steps: 50
weight_decay: 0.05
