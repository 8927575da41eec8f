import pytest
from hypothesis import settings

pytest.register_assert_rewrite("importing_support", "support")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=30)
settings.load_profile("seeded")
