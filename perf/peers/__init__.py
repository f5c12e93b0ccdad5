"""The parts of compare_peers.py and compare_sizes.py."""
