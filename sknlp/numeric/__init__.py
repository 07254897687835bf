"""The arithmetic of the networks, in numpy and numba. Prediction uses nothing else."""
