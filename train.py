"""Train a model and score it. Try `python train.py --help`."""

import sys

from numeracy.workflows.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
