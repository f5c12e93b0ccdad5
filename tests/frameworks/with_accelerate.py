"""with_accelerate.py FOLDER [resume]"""

import sys

import torch
from accelerate import Accelerator
from job import inputs, loss_on, network, report_weights, say

folder, *words = sys.argv[1:]
accelerator = Accelerator()
model = network()
model, optimizer = accelerator.prepare(model, torch.optim.Adam(model.parameters()))
steps = range(4 if "resume" in words else 0, 8)
if "resume" in words:
    accelerator.load_state(folder)
for step in steps:
    optimizer.zero_grad()
    accelerator.backward(loss_on(model, inputs(16, 10 * step + accelerator.process_index)))
    optimizer.step()
    if step == 3:
        accelerator.save_state(folder)
report_weights(model)
if accelerator.is_main_process:
    say(f"took {len(steps)} steps")
accelerator.end_training()
