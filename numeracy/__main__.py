import os
import sys

from numeracy.system.signals import die_with
from numeracy.workflows.cli import main
from numeracy.workflows.launch.receipts import PARENT

if parent := os.environ.pop(PARENT, None):
    die_with(int(parent))
sys.exit(main())
