"""fastknn beside its peers. Run `python -m benchmarks --help`.

asv imports every module here, so peers, pytest and Matplotlib are imported only inside functions.
"""
