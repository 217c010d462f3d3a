# LoRA on the language model of any image-text-to-text model, which start_from names.
start_from: HuggingFaceTB/SmolVLM-256M-Instruct
model:
  type: chat
  rank: 16
  alpha: 32
epochs: 3
batch_size: 8
accumulation_steps: 8  # one image a pass wastes nothing on padding. On a GPU, 1 is faster
schedule: cosine
learning_rate: 4.0e-4
warmup_steps: 10
max_grad_norm: 1.0
save_every: 50
