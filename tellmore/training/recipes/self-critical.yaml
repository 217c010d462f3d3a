# Rewards a trained model of any family for CIDEr-D. It needs start_from=CHECKPOINT.
self_critical:
  samples: 5
  baseline: mean
epochs: 5
batch_size: 16
schedule: constant
learning_rate: 5.0e-5
warmup_steps: 0
weight_decay: 0.0
max_grad_norm: 1.0
max_grad_value: null
patience: 2
