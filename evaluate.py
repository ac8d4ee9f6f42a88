"""Score a finished run again, or a pretrained model as it is. Try `python evaluate.py --help`."""

import sys

from numeracy.workflows.cli import main

if __name__ == "__main__":
    sys.exit(main(["evaluate", *sys.argv[1:]]))
