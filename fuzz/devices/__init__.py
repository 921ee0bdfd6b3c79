"""What a case runs on: the CUDA toolkit from wheels, NVRTC, and the simulated device."""
