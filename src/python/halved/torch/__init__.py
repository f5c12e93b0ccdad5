"""Halved for PyTorch."""

from .hook import Hook, register

__all__ = ["Hook", "register"]
