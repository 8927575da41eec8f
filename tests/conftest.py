import pytest
from hypothesis import settings

pytest.register_assert_rewrite("importing_support", "support")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=30)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def sound(tmp_path_factory):
    """A sound file of each kind that treegen opens, by name."""
    from fuzzing_support import samples

    return samples(tmp_path_factory.mktemp("sound"))
