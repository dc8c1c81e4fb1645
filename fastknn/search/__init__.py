"""The public distance functions and `Index`: check input, choose an engine, run blocks on threads."""
