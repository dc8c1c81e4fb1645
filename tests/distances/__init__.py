"""The distance functions and `Index`, tested through the public API."""

import pytest

pytest.register_assert_rewrite(f"{__name__}.helpers")
