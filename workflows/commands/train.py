from numeracy.workflows.commands.jobs import run_or_sweep

USAGE = """Usage: python train.py task=TASK [group=option ...] [key=value ...]     (or: numeracy train ...)

Trains a model, then scores it. The same command again resumes the run or, if it is finished, prints its scores.

  python train.py task=cnd preset=quick
  python train.py task=mnp data=text data.path=my.csv
  python train.py task=qnli data=newsnli init_from=runs/NAME
  python train.py -m task=cnd model=bert,roberta notation=original,digit,scientific

-m runs the grid of all comma lists, and --dry-run lists its jobs. --cfg job prints the config, and runs nothing.
"""


def main(arguments: list[str]) -> int:
    return run_or_sweep("train", arguments)
