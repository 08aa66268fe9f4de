"""The compiled per-trial steps. They are imported on first use, because Numba is slow to import."""
