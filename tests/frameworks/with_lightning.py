"""with_lightning.py FOLDER [resume] [callback]. Lightning starts a second rank on each host."""

import sys

import lightning
import torch
from job import inputs, loss_on, network, report_weights, say
from lightning.pytorch.callbacks import ModelCheckpoint

folder, *words = sys.argv[1:]
callbacks = [ModelCheckpoint(folder, "{epoch}", save_top_k=-1)]
if "callback" in words:
    import halved.lightning

    callbacks.append(halved.lightning.Callback("q2"))


class Model(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layers = network()
        self.steps = 0

    def training_step(self, batch):
        self.steps += 1
        return loss_on(self.layers, batch)

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters())


model = Model()
trainer = lightning.Trainer(
    accelerator="cpu",
    strategy="ddp",
    num_nodes=2,
    devices=2,
    max_epochs=2,
    callbacks=callbacks,
    logger=False,
    enable_progress_bar=False,
    enable_model_summary=False,
)
data = torch.utils.data.DataLoader(inputs(4 * 4 * 8, 0), batch_size=8)
trainer.fit(model, data, ckpt_path=f"{folder}/epoch=0.ckpt" if "resume" in words else None)
report_weights(model)
if trainer.is_global_zero:
    say(f"took {model.steps} steps")
