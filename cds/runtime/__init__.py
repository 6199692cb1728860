"""Checkpoints, devices, processes, progress bars and CPU kernels."""
