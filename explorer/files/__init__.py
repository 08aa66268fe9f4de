"""Readers and writers of this package's and other tools' formats. Every reader takes a path or an `Upload`."""
