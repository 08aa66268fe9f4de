"""Kaldi's archives, script files and models."""
