# For a few thousand images on a CPU: two of MiniLM's layers, which learn from every token and can copy from the context.
model:
  type: oscar
  bert: sentence-transformers/all-MiniLM-L6-v2
  layers: 2
  vocabulary: spelled
  objective: next_token
  copy_context: true
  normalise_regions: true
  dropout: 0.0
  label_smoothing: 0.0
  max_text_length: 32
  max_context_length: 40
regions:
  detector: null
  grid: 3
min_word_count: 3
epochs: 3
batch_size: 16
learning_rate: 7.0e-4
warmup_steps: 50
weight_decay: 0.05
drop_worst: 0.0
