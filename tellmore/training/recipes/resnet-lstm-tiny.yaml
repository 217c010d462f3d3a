# For trying things out: about a minute for 200 images on a CPU.
model:
  type: context_lstm
  hidden_size: 128
  embedding_size: 64
  attention_size: 64
  attention_grid: null
  context_pooling: mean
  dropout: 0.1
  attention_penalty: 0.1
encoders:
  backbone: timm/resnet18.a1_in1k
  backbone_size: 224
  grid: 3
  context_encoder: sentence-transformers/all-MiniLM-L6-v2
min_word_count: 1
epochs: 10
batch_size: 8
schedule: cosine
learning_rate: 4.0e-3
warmup_steps: 20
