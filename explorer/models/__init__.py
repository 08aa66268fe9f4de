"""Embeddings → scores: transforms, the back ends, score normalisation and calibration."""
