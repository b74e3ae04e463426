"""The backend for NVIDIA's GPUs. Importing any of its modules needs PyTorch and Triton."""
