"""float32 kernels for x86 CPUs. Importing a kernel compiles it with Numba, or loads it cached."""
