# For trying things out: four steps on eight images, in under three minutes on a CPU.
start_from: HuggingFaceTB/SmolVLM-256M-Instruct
model:
  type: chat
  rank: 8
  alpha: 16
  max_text_length: 64
train_images: 8
validation_images: 2
epochs: 1
batch_size: 2
accumulation_steps: 2
schedule: constant
learning_rate: 1.0e-3
warmup_steps: 0
max_grad_norm: 1.0
