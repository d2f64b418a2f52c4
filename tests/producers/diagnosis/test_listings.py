import os

from condorwatch.producers.diagnosis.listings import without_absent


def test_a_listing_rules_out_only_what_is_not_there(tmp_path):
    paths = tuple(f"{tmp_path}/{name}" for name in ("a.err", "b.err", "err/a.err"))
    (tmp_path / "a.err").touch()
    os.utime(tmp_path, (1e9, 1e9))
    assert tuple(without_absent(paths, (None,))) == paths[:1]
    (tmp_path / "b.err").touch()
    assert tuple(without_absent(paths, (None,))) == paths[:2]
