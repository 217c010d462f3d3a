# Kreiss et al. (2022), appendix B.3. They start from VinVL's pretrained OSCAR: convert it, and name the folder as `bert`.
model:
  type: oscar
  bert: google-bert/bert-base-uncased
  objective: masked
  mask_probability: 0.15
  max_masked_tokens: 3
  label_smoothing: 0.1
  freeze_word_embeddings: true
regions:
  detector: facebook/detr-resnet-50
  max_regions: 50
  backbone: timm/resnet50.a1_in1k
epochs: 20
batch_size: 32
schedule: linear
learning_rate: 3.0e-5
adam_betas: [0.9, 0.999]
weight_decay: 0.05
max_grad_norm: 1.0
drop_worst: 0.2
drop_worst_after: 20000
