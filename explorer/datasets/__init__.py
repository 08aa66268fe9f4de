"""Bundled speech, the simulator and users' own files, behind one interface."""
