from numeracy.configs.loader import load, parse
from numeracy.errors import MissingData, RunError, UserError
from numeracy.summaries import Table, main_score
from numeracy.terminal import is_first_process, note, results

USAGE = """Usage: numeracy benchmark [model=MODEL] [notation=NOTATION] [init_from=RUN | pretrain=cnd] [data.path=DIR] [...]

Trains and scores each column of Quantitative 101 whose data is there, and prints the row of Chen et al.'s
Tables 4 to 7. It takes the settings of `numeracy train`. Finished columns are not run again.
"""
COLUMNS = {
    "comment": "qp",
    "headline": "qp",
    **dict.fromkeys(("rte_quant", "awpnli", "newsnli", "redditnli", "stress"), "qnli"),
    "qqa": "qqa",
}


def main(arguments: list[str]) -> int:
    given = {"runs_root" if key == "run_dir" else key: value for key, value in parse(arguments).items()}
    if {"task", "data"} & set(given):
        raise UserError("The benchmark chooses task and data itself. For one column, use `numeracy train`.")
    requests = {data: load({"task": task, "data": data} | given) for data, task in COLUMNS.items()}
    if requests["qqa"].config.launcher.kind != "local":
        raise UserError(
            "To spread the columns over GPUs or Slurm, run `numeracy train experiment=quantitative101`."
        )
    from numeracy.workflows.run import execute
    from numeracy.workflows.tables import print_table

    rows, scores, remarks, failed = [], [], [], False
    for data, request in requests.items():
        note(f"Column {data}")
        try:
            folder = execute(request, "train", display=False)
        except (UserError, RunError) as error:
            missing = isinstance(error, MissingData)
            rows.append(
                [
                    data,
                    "no data" if missing else "refused" if isinstance(error, UserError) else "failed",
                    *[""] * 4,
                ]
            )
            remarks.append(f"{data}: {error}")
            failed |= not missing
            continue
        metrics = folder.metrics()
        key, score = main_score(COLUMNS[data], request.config.split, metrics)
        split, f1 = key.split("/")
        interval = f"{100 * metrics[f'{key}_low']:.1f} to {100 * metrics[f'{key}_high']:.1f}"
        rows.append(
            [data, key, score, interval, metrics[f"{split}/majority/{f1}"], metrics[f"{split}/count"]]
        )
        scores.append(score)
        if metrics[f"{split}/classes_predicted"] == 1:
            remarks.append(f"{data}: the model predicts one class only.")
    if not scores:
        raise UserError("No column could be run.\n" + "\n".join(remarks))
    if is_first_process():
        whole = len(scores) == len(COLUMNS) and not requests["qqa"].config.data.limit
        name = "Quantitative-101 Score" if whole else f"partial mean ({len(scores)} of 8 columns)"
        rows.append(
            [
                name + (", of samples" if requests["qqa"].config.data.limit else ""),
                "",
                sum(scores) / len(scores),
                "",
                "",
                "",
            ]
        )
        print_table(
            Table(
                "benchmark",
                "Quantitative 101",
                ["column", "metric", "score", "95% interval", "majority", "count"],
                rows,
            )
        )
        results.print("\n".join(remarks), soft_wrap=True)
    return int(failed)
