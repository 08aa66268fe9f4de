"""Shared machinery for fast work: threads, progress, SIMD kernels and clusters."""
