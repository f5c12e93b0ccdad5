"""Halved for Lightning.

Trainer(strategy="ddp", callbacks=[halved.lightning.Callback("q4")])
"""

import importlib
import importlib.util
import sys
from typing import Any

from .torch.frameworks import Registrar, gather_state, resume, stem_of

KEY = "halved"  # in a checkpoint


def _bases() -> list[Any]:
    """Lightning comes as two packages, and each takes only its own callbacks."""
    packages = "lightning.pytorch", "pytorch_lightning"
    installed = [name for name in packages if importlib.util.find_spec(name.partition(".")[0])]
    wanted = [name for name in packages if name in sys.modules] or installed or packages
    return [importlib.import_module(name).Callback for name in wanted]


class Callback(Registrar, *_bases()):  # type: ignore[misc]
    """Registers the model as fitting begins, and keeps every rank's codec state in checkpoints."""

    _checkpoint: dict[str, Any] | None = None

    def on_fit_start(self, trainer: Any, pl_module: Any) -> None:
        self.hook = self._register(trainer.strategy.model)

    def on_load_checkpoint(self, trainer: Any, pl_module: Any, checkpoint: dict[str, Any]) -> None:
        """Most strategies load before they wrap the model."""
        if trainer.state.fn == "fit":
            self._checkpoint = checkpoint.get(KEY, {})

    def on_train_start(self, trainer: Any, pl_module: Any) -> None:
        hook, gathered, self._checkpoint = self.hook, self._checkpoint, None
        if not hook or gathered is None:
            return

        def load(strict: bool) -> bool:
            if saved := gathered.get(stem_of(hook)):
                hook.load_state_dict(saved, strict)
            return bool(saved)

        resume(load)

    def on_save_checkpoint(self, trainer: Any, pl_module: Any, checkpoint: dict[str, Any]) -> None:
        if self.hook and "optimizer_states" in checkpoint:
            checkpoint[KEY] = gather_state(self.hook)

    def __getstate__(self) -> dict[str, Any]:
        """For a strategy that spawns its ranks."""
        return vars(self) | {"hook": None}
