"""What every other package builds on: estimator state, checks, kernels, files and display."""
