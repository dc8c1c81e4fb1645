"""Reducers that turn distances into neighbours for a cell, estimates and ranked lists."""
