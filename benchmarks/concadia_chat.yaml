# Table 2 of Kreiss et al. (2022) for SmolVLM, on the data of concadia_chat.py.
# The split named validation is ContextRef. With one epoch, nothing is chosen on it.
models:
  SmolVLM-LoRA: {recipe: chat-lora, paper: oscar}
seeds: [0]
overrides:
  - epochs=1
  - batch_size=4
  - accumulation_steps=4
  - learning_rate=6.0e-4
  - warmup_steps=4
  - validation_images=2
  - model.max_context_length=64
  - model.max_text_length=48
test_decoder: g
limit: 100
