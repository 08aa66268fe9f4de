"""Batched linear algebra with one matrix per SIMD lane."""
