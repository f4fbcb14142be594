"""What every learner stands on: kernels, threads, random numbers and checks."""
