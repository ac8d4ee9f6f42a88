import json

from benchmarks.detectors import outcome
from benchmarks.planting import Sample, candidates, plant
from benchmarks.prose import SPLITS, read_prose

TABLE = [["", "2024", "2023"], ["Rent", "5,126", "4,803"], ["Food", "2,537", "2,441"], ["Total", "7,663", "7,244"]]


def test_each_group_falls_whole_in_one_half(tmp_path):
    rows = [json.dumps({"group": f"g{n % 20}", "text": "5"}) for n in range(60)]
    (tmp_path / "science.jsonl").write_text("\n".join(rows))
    first, second = ([row.group for row in read_prose(tmp_path, split, ("science",))] for split in SPLITS)
    assert first and second and len(first + second) == 60 and not {*first} & {*second}


def test_a_relation_is_planted_whether_or_not_the_detectors_can_read_it():
    sample = Sample("own", "g", "Whole 1,240; piece 310; hence 25.0%.", TABLE)
    outcomes = {each.kind: outcome(each, set())[1] for each in candidates([sample])}
    assert outcomes == {"percentage in prose": "missed", "total in a table": "on it"}


def test_a_plant_changes_one_cell_and_always_the_same_way():
    for candidate in candidates([Sample("own", "g", "", TABLE)]):
        changed = plant(candidate)[0].table
        assert changed == plant(candidate)[0].table
        assert sum(a != b for rows in zip(TABLE, changed, strict=True) for a, b in zip(*rows, strict=True)) == 1
