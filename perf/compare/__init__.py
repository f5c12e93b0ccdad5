"""The parts of perf/compare_codecs.py."""
