"""The parts of compare_training.py."""
