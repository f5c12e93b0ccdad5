"""Halved for the Hugging Face Trainer.

Trainer(model, arguments, callbacks=[halved.transformers.Callback("q4")])
"""

import functools
from typing import Any

from transformers import Trainer, TrainerCallback

from .torch.frameworks import Registrar, resume


class Callback(Registrar, TrainerCallback):
    """Registers the model as training begins, and keeps codec state in each checkpoint's folder."""

    _trainer: Any = None
    _resumed: str | None = None

    def on_train_begin(self, *arguments: Any, **keywords: Any) -> None:
        self.hook = self._register(self._trainer.model_wrapped)
        if self.hook and self._resumed:
            resume(self.hook, self._resumed)


def _callbacks_of(trainer: Trainer) -> list[Callback]:
    return [each for each in trainer.callback_handler.callbacks if isinstance(each, Callback)]


def _install() -> None:
    """A callback is told neither of the DDP model nor of the folder that a run resumes from, and it
    hears of a save only when the checkpoint counts as complete."""
    loop, save = Trainer._inner_training_loop, Trainer._save_optimizer_and_scheduler

    @functools.wraps(loop)
    def introduce_and_loop(trainer: Trainer, *arguments: Any, **keywords: Any) -> Any:
        for callback in _callbacks_of(trainer):
            callback._trainer, callback._resumed = trainer, keywords["resume_from_checkpoint"]
        return loop(trainer, *arguments, **keywords)

    @functools.wraps(save)
    def save_with_state(trainer: Trainer, output_dir: str) -> None:
        for callback in _callbacks_of(trainer):
            if callback.hook:
                callback.hook.save(output_dir)
        save(trainer, output_dir)

    Trainer._inner_training_loop = introduce_and_loop  # type: ignore[method-assign,assignment]
    Trainer._save_optimizer_and_scheduler = save_with_state  # type: ignore[method-assign,assignment]


_install()
