"""The parts from which the page and its tabs are built."""
