"""One module per family. Each registers its cases with `benchmarks.harness.case`."""
