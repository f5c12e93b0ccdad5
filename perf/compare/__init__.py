"""The parts of perf/compare_codecs.py and perf/compare_scaling.py."""
