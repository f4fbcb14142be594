"""The peers' own test suites, run against our classes: ``python -m conformance``."""
