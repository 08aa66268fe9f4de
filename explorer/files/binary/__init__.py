"""Array containers: NumPy, HDF5 and Parquet."""
