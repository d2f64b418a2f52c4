from condorwatch.caches import LruCache, drop_older_half, drop_oldest


def test_drop_oldest_keeps_the_newest_keys():
    table = dict.fromkeys("abcde")
    drop_oldest(table, 3)
    assert list(table) == ["c", "d", "e"]


def test_drop_older_half_acts_only_on_a_full_table():
    table = dict.fromkeys("abcde")
    drop_older_half(table, 6)
    assert len(table) == 5
    drop_older_half(table, 5)
    assert list(table) == ["d", "e"]


def test_the_cache_drops_the_least_recently_used_value():
    cache = LruCache(2)
    values = [cache.get(key, lambda n=n: n) for n, key in enumerate("abacab")]
    assert values == [0, 1, 0, 3, 0, 5]
