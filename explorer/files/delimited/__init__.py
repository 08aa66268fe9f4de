"""Delimited text: format detection, header aliases, and row and column readers."""
