import os

from condorwatch.producers.diagnosis.listings import Listings


def test_only_a_directory_that_is_not_in_use_rules_paths_out(tmp_path):
    paths = tuple(f"{tmp_path}/{name}" for name in ("a.err", "b.err", "err/a.err"))
    (tmp_path / "a.err").touch()
    assert tuple(Listings().without_absent(paths, (None,))) == paths[:2]
    os.utime(tmp_path, (1e9, 1e9))
    assert tuple(Listings().without_absent(paths, (None,))) == paths[:1]
