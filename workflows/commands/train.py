from numeracy.configs.loader import load, parse

USAGE = """Usage: python train.py task=TASK [group=option ...] [key=value ...]     (or: numeracy train ...)

Trains a model, then scores it. The same command again resumes the run or, if it is finished, prints its scores.

  python train.py task=cnd preset=quick
  python train.py task=mnp data=text data.path=my.csv
  python train.py task=qnli data=newsnli init_from=runs/NAME
"""


def main(arguments: list[str]) -> None:
    request = load(parse(arguments), "train")
    from numeracy.workflows.run import execute

    execute(request, "train")
