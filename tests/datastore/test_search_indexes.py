import subprocess
import sys

import faiss
import numpy as np
import pytest

from benchmarks import scale
from benchmarks import search as search_benchmark
from numeracy import search
from numeracy.errors import RunError, UserError
from numeracy.search import training
from tests.datastore.test_search_exact import CPU, assert_exact, assert_same, hidden_states, true_distances


def clustered(count, width, spread=0.7, clusters=200):
    random = np.random.default_rng(0)
    rows = random.normal(size=(clusters, width))[random.integers(clusters, size=count + 100)]
    rows = (rows + spread * random.normal(size=rows.shape)) / np.sqrt(np.arange(1, width + 1)) + 5
    return rows[:count].astype(np.float32), rows[count:].astype(np.float32)


def mapped(keys, folder):
    np.save(folder / "keys.npy", keys)
    return np.load(folder / "keys.npy", mmap_mode="r")


def exact(keys, queries, k):
    return search.open_exact(keys, None, "torch", CPU).search(queries, k)


def neighbours(distances, ids):
    return search.Neighbours(np.array([distances], np.float32), np.array([ids]))


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("approximate")
    keys, queries = clustered(training.FEWEST_KEYS, 47)
    keys = mapped(keys, folder)
    search.write_approximate_index(keys, folder / "index")
    return keys, queries, folder / "index"


def test_the_flat_file_is_what_faiss_writes(tmp_path):
    keys, queries = hidden_states(count=5000)
    keys = mapped(keys, tmp_path)
    search.write_flat_index(keys, tmp_path / "flat")
    index = faiss.IndexFlatL2(keys.shape[1])
    index.add(keys)
    assert (tmp_path / "flat").read_bytes() == faiss.serialize_index(index).tobytes()
    assert_exact(search.open_exact(keys, tmp_path / "flat", "faiss", CPU).search(queries, 50), keys, queries, 50)


def test_a_failed_write_leaves_the_old_file(tmp_path):
    keys, _ = hidden_states(count=5000, width=4)
    search.write_flat_index(keys, tmp_path / "flat")
    before = (tmp_path / "flat").read_bytes()
    with pytest.raises(RunError, match="Key 5000"):
        search.write_flat_index(np.vstack([keys, keys[:1] * np.nan]), tmp_path / "flat")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]


def test_foreign_truncated_and_missing_files_are_refused(tmp_path, trained):
    keys, _, approximate = trained
    search.write_flat_index(keys, tmp_path / "flat")
    for other_keys, path in [
        (keys[1:], tmp_path / "flat"),
        (keys + 1, tmp_path / "flat"),
        (keys, approximate),
    ]:
        with pytest.raises(UserError, match="not the index of these keys"):
            search.open_exact(other_keys, path, "faiss", CPU)
    with pytest.raises(UserError, match="not the index of these keys"):
        search.open_approximate(keys[1:], approximate)
    (tmp_path / "short-flat").write_bytes((tmp_path / "flat").read_bytes()[:-5000])
    (tmp_path / "short").write_bytes(approximate.read_bytes()[:-5000])
    for name in ("short-flat", "short", "absent"):
        with pytest.raises(UserError, match="Build the datastore again"):
            search.open_exact(keys, tmp_path / name, "faiss", CPU)
        with pytest.raises(UserError, match="missing or damaged"):
            search.open_approximate(keys, tmp_path / name)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("backend", ["faiss", "torch"])
def test_keys_stay_out_of_private_memory(tmp_path, backend):
    keys = np.lib.format.open_memmap(tmp_path / "keys.npy", "w+", np.float32, (200_000, 256))
    keys[:, 0] = np.arange(len(keys))
    with scale.measured() as before:
        pass
    with scale.measured() as cost:
        if backend == "faiss":
            search.write_flat_index(keys, tmp_path / "flat")
        index = search.open_exact(keys, tmp_path / "flat", backend, CPU)
        assert index.search(keys[100_000:100_001], 1).ids.item() == 100_000
    assert cost.private_gb - before.private_gb < keys.nbytes / 1e9 / 3
    for path in tmp_path.iterdir():
        path.unlink()


@pytest.mark.parametrize("k", [1, 50, 400])
def test_approximate_search_has_high_recall_and_true_distances(trained, k):
    keys, queries, path = trained
    found = search.open_approximate(keys, path).search(queries, k)
    assert search.recall(found, exact(keys, queries, k)) > 0.97
    assert (np.diff(found.distances) >= 0).all()
    for query, distances, ids in zip(queries, *found, strict=True):
        assert len(set(ids)) == k
        np.testing.assert_allclose(distances, true_distances(keys[ids], [query])[0], rtol=3e-6)


def test_more_probes_find_more_and_few_still_fill_every_place(trained):
    keys, queries, path = trained
    few, all_lists = (search.open_approximate(keys, path, probes).search(queries, 120) for probes in (1, 10**6))
    truth = exact(keys, queries, 120)
    assert (few.ids >= 0).all()
    assert search.recall(few, truth) < 0.98 < search.recall(all_lists, truth)
    with pytest.raises(UserError, match="at least 1 probe"):
        search.open_approximate(keys, path, 0)


def test_approximate_search_takes_no_queries_a_huge_k_and_no_nan(trained):
    keys, queries, path = trained
    index = search.open_approximate(keys, path)
    assert index.search(queries[:0], 5).ids.shape == (0, 5)
    assert_exact(index.search(queries[:2], len(keys) + 1), keys, queries[:2], len(keys) + 1)
    with pytest.raises(RunError, match="Query 0"):
        index.search(queries * np.nan, 5)


def test_the_seed_decides_the_file(trained, tmp_path):
    keys, _, path = trained
    for seed in (0, 1):
        search.write_approximate_index(keys, tmp_path / "index", seed)
        assert ((tmp_path / "index").read_bytes() == path.read_bytes()) == (seed == 0)


@pytest.mark.parametrize("kind", ["tight", "outlier", "shapeless", "copies", "constant"])
def test_recall_survives_keys_that_compress_badly(kind, tmp_path):
    keys, queries = clustered(training.FEWEST_KEYS, 32, 0.02 if kind == "tight" else 0.7, clusters=8)
    random = np.random.default_rng(1)
    for rows in (keys, queries):
        if kind == "outlier":
            rows[:, 5] += 3e4 * (random.random(len(rows)) < 0.3)
        elif kind == "shapeless":
            rows[:] = random.normal(size=rows.shape)
    if kind in ("copies", "constant"):
        keys = keys[random.integers(30 if kind == "copies" else 1, size=len(keys))]
    search.write_approximate_index(keys, tmp_path / "index")
    found = search.open_approximate(keys, tmp_path / "index").search(queries[:30], 50)
    assert search.recall(found, exact(keys, queries[:30], 50)) >= 0.95


@pytest.mark.parametrize("count", [1, 30, 3000])
def test_too_few_keys_to_train_on_are_searched_exactly(count, tmp_path):
    keys, queries = hidden_states(count)
    search.write_approximate_index(keys, tmp_path / "index")
    assert_exact(search.open_approximate(keys, tmp_path / "index").search(queries, 50), keys, queries, 50)


@pytest.mark.parametrize("k", [20, 400])
def test_merged_parts_equal_the_whole(k):
    keys, queries = hidden_states(count=100)
    keys = np.vstack([keys] * 3)
    parts = [exact(part, queries, k) for part in np.split(keys, [1, 130])]
    assert_same(search.merge(parts, [0, 1, 130], k), exact(keys, queries, k))


def test_recall_is_fair_to_ties_and_no_more():
    truth = neighbours([1, 2, 2, np.inf], [7, 3, 4, -1])
    assert search.recall(truth, truth) == 1
    assert search.recall(neighbours([1, 2, 2, np.inf], [7, 8, 9, -1]), truth) == 1
    assert search.recall(neighbours([2, 2, 2, np.inf], [3, 4, 8, -1]), truth) == pytest.approx(2 / 3)
    assert search.recall(neighbours([1, 3, np.inf, np.inf], [7, 5, -1, -1]), truth) == pytest.approx(1 / 3)
    assert search.recall(neighbours([0, 0], [5, 6]), neighbours([0, 0], [1, 2])) == 1


def test_the_estimate_grows_with_the_work():
    assert 0 < search.exact_seconds(8000, 1500, 768, CPU) < 5 < search.exact_seconds(10**7, 10**5, 768, CPU)


def test_importing_search_imports_neither_faiss_nor_lightning():
    code = "import sys, numeracy.search; sys.exit('faiss' in sys.modules or 'pytorch_lightning' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_benchmarks_run(tmp_path, capsys):
    np.save(tmp_path / "keys.npy", hidden_states(count=500)[0])
    search_benchmark.main(["--keys", str(tmp_path / "keys.npy"), "--rounds", "1"])
    scale.main(["--counts", "500", "--queries", "8", "--rounds", "1"])
    printed = capsys.readouterr().out
    assert "ratio" in printed and "synthetic" in printed and "same neighbours: True" in printed
