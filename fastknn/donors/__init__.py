"""Choosing and weighing the neighbours that lend their values."""
