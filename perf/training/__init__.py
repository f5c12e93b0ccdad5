"""The parts of compare_training.py and compare_losses.py."""
