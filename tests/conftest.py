import os
from pathlib import Path

import pytest
from hypothesis import settings

from support import recipe, write_corpus

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.register_profile("fuzz", deadline=None, max_examples=5000, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("SONOSCENE_TEST_DATA"):
        pytest.skip("SONOSCENE_TEST_DATA is not set")
    return Path(os.environ["SONOSCENE_TEST_DATA"])


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """The work directory of a run on first-order audio of a hum, a hiss and a whistle."""
    root = tmp_path_factory.mktemp("trained")
    write_corpus(root / "corpus", channels=4, seconds=4, locations=3)
    systems = "mfcc_gmm all_gmm best"
    options = ["--layout", "ambix", "--segment-seconds", 2, "--systems", systems]
    recipe("custom", "--corpus", root / "corpus", "--work-dir", root / "work", *options)
    return root / "work"
