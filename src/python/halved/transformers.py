"""Halved for the Hugging Face Trainer.

Trainer(model, arguments, callbacks=[halved.transformers.Callback("q4")])
"""

import functools
from collections.abc import Callable
from typing import Any

from transformers import Trainer, TrainerCallback

from .torch.frameworks import Registrar, resume


class Callback(Registrar, TrainerCallback):
    """Registers the model as training begins, and keeps codec state in each checkpoint's folder."""

    _trainer: Any = None
    _resumed: str | None = None

    def on_train_begin(self, *arguments: Any, **keywords: Any) -> None:
        self.hook = self._register(self._trainer.model_wrapped)
        folder, self._resumed = self._resumed, None
        if self.hook and folder:
            resume(functools.partial(self.hook.load, folder))

    def _note_trainer(self, trainer: Trainer, *arguments: Any, **keywords: Any) -> None:
        self._trainer = trainer

    def _note_resume(self, trainer: Trainer, checkpoint: str | None) -> None:
        self._resumed = checkpoint

    def _save(self, trainer: Trainer, output_dir: str) -> None:
        if self.hook:
            self.hook.save(output_dir)


def _before(method: str, act: Callable[..., None]) -> None:
    """Has `act` called with each of the trainer's Callbacks, and the method's arguments."""
    stock = getattr(Trainer, method)

    @functools.wraps(stock)
    def wrapped(trainer: Trainer, *arguments: Any, **keywords: Any) -> Any:
        for callback in trainer.callback_handler.callbacks:
            if isinstance(callback, Callback):
                act(callback, trainer, *arguments, **keywords)
        return stock(trainer, *arguments, **keywords)

    setattr(Trainer, method, wrapped)


# A callback is told neither of the DDP model nor of the folder that a run resumes from, and it hears
# of a save only when the checkpoint counts as complete.
_before("_wrap_model", Callback._note_trainer)
_before("_load_optimizer_and_scheduler", Callback._note_resume)
_before("_save_optimizer_and_scheduler", Callback._save)
