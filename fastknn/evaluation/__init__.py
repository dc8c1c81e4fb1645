"""Measuring models on held-out ratings."""
