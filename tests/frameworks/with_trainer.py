"""with_trainer.py FOLDER [resume] [callback]"""

import sys

import torch
from job import report_weights, say
from transformers import GPT2Config, GPT2LMHeadModel, Trainer, TrainingArguments

folder, *words = sys.argv[1:]
callbacks = []
if "callback" in words:
    import halved.transformers

    callbacks.append(halved.transformers.Callback("q2"))

torch.manual_seed(0)
shape = GPT2Config(vocab_size=1024, n_positions=16, n_embd=256, n_layer=1, n_head=4)
model = GPT2LMHeadModel(shape)
data = [{"input_ids": ids, "labels": ids} for ids in torch.randint(1024, (64, 16))]
passes = []
model.register_forward_hook(lambda *_: passes.append(None))
arguments = TrainingArguments(
    folder,
    use_cpu=True,
    ddp_backend="gloo",
    max_steps=8,
    save_steps=4,
    per_device_train_batch_size=2,
    gradient_accumulation_steps=2,
    disable_tqdm=True,
    report_to=[],
)
trainer = Trainer(model, arguments, train_dataset=data, callbacks=callbacks)
trainer.train(f"{folder}/checkpoint-4" if "resume" in words else None)
report_weights(model)
if trainer.is_world_process_zero():
    say(f"took {len(passes) // 2} steps")
