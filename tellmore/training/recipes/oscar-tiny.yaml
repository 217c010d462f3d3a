# For trying things out: about a minute for 200 images on a CPU.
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
regions:
  detector: null
  grid: 3
  backbone: timm/resnet18.a1_in1k
epochs: 5
batch_size: 8
learning_rate: 7.0e-4
warmup_steps: 15
drop_worst: 0.0
