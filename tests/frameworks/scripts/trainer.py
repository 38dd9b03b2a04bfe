"""Hugging Face Trainer on a small GPT-2 with random weights, fed by two loader workers."""

import torch
import transformers

transformers.logging.set_verbosity_error()
torch.manual_seed(0)
config = transformers.GPT2Config(vocab_size=256, n_positions=32, n_embd=64, n_layer=2, n_head=2)
examples = [{"input_ids": tokens, "labels": tokens} for tokens in torch.randint(256, (40, 32))]
arguments = transformers.TrainingArguments(
    "trained",
    max_steps=5,
    per_device_train_batch_size=4,
    dataloader_num_workers=2,
    optim="adamw_torch",
    disable_tqdm=True,
    report_to=[],
    log_level="error",
)
trainer = transformers.Trainer(transformers.GPT2LMHeadModel(config), arguments, train_dataset=examples)
trainer.remove_callback(transformers.PrinterCallback)  # it prints rates, which differ from run to run
result = trainer.train()
print(result.global_step, result.training_loss)
