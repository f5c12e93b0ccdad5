"""Has each library patched once the script imports it. Importing one here would come before the
script's own settings, such as OMP_NUM_THREADS."""

import importlib.machinery
import importlib.util
import os
import sys

PATCHES = {
    "torch": "models:patch_torch",
    "torch.distributed.fsdp": "models:patch_fsdp",
    "accelerate.accelerator": "frameworks:patch_accelerate",
    "transformers.trainer": "frameworks:patch_transformers",
    "lightning.pytorch": "frameworks:patch_lightning",
    "pytorch_lightning": "frameworks:patch_lightning",
}

sys.path[:] = [folder for folder in sys.path if folder != os.path.dirname(__file__)]

# This file hides the installation's own.
if (hidden := importlib.machinery.PathFinder.find_spec("sitecustomize")) and hidden.loader:
    hidden.loader.exec_module(importlib.util.module_from_spec(hidden))

# The script may also start an interpreter that lacks Halved.
if "HALVED_UNEDITED" in os.environ and importlib.util.find_spec("halved"):
    import wrapt

    for module, patch in PATCHES.items():
        wrapt.register_post_import_hook(f"halved.unedited.{patch}", module)
