"""Every estimator beside its twin in scikit-learn: ``python -m benchmarks.sweep --help``."""
