import os
import shutil
from pathlib import Path

import pytest

import scsplice as sp

SHARED = Path(os.environ.get("SCSPLICE_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))


@pytest.fixture(scope="session")
def shared():
    """The folder of outside data."""
    if not SHARED.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs the outside data in {SHARED}")
    return SHARED


@pytest.fixture(scope="session")
def dataset_cache(shared, tmp_path_factory):
    cache = tmp_path_factory.mktemp("datasets")
    for file in (shared / "downloads").iterdir():
        shutil.copyfile(file, cache / file.name)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sp.settings, "dataset_dir", cache)
        yield cache


@pytest.fixture(scope="session")
def _chen(dataset_cache):
    return sp.datasets.chen2016()


@pytest.fixture(scope="session")
def _song(dataset_cache):
    return sp.datasets.song2017()


@pytest.fixture
def chen(_chen):
    return _chen.copy()


@pytest.fixture
def song(_song):
    return _song.copy()
