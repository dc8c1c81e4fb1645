"""Labelled ratings, and the models that score them."""
