"""Puts codec state into the checkpoints of an unedited script's framework."""

import functools
from typing import Any

from .models import after, hook_for


def _default(kind: Any) -> Any:
    """A callback that takes the hook which the model has been given anyway."""
    callback = kind()
    callback._register = hook_for
    return callback


def _hooks_of(accelerator: Any) -> dict[str, Any]:
    hooks = {f"model{index}": hook_for(model) for index, model in enumerate(accelerator._models)}
    return {label: hook for label, hook in hooks.items() if hook}


def _follow_checkpoints(accelerator: Any) -> None:
    from ..torch.frameworks import resume

    def save(_models: object, _weights: object, folder: str) -> None:
        for label, hook in _hooks_of(accelerator).items():
            hook.save(folder, label)

    def load(_models: object, folder: str) -> None:
        for label, hook in _hooks_of(accelerator).items():
            resume(functools.partial(hook.load, folder, label))

    accelerator.register_save_state_pre_hook(save)
    accelerator.register_load_state_pre_hook(load)


def patch_accelerate(module: Any) -> None:
    after(module.Accelerator, "__init__", _follow_checkpoints)
    after(module.Accelerator, "prepare", _hooks_of)


def patch_transformers(module: Any) -> None:
    stock = module.Trainer.train

    @functools.wraps(stock)
    def train(trainer: Any, *arguments: Any, **keywords: Any) -> Any:
        from ..transformers import Callback

        if not any(isinstance(each, Callback) for each in trainer.callback_handler.callbacks):
            trainer.add_callback(_default(Callback))
        return stock(trainer, *arguments, **keywords)

    module.Trainer.train = train


def patch_lightning(package: Any) -> None:
    def add_callback(trainer: Any) -> None:
        from ..lightning import Callback

        if not any(isinstance(each, Callback) for each in trainer.callbacks):
            trainer.callbacks.insert(0, _default(Callback))

    after(package.Trainer, "__init__", add_callback)
