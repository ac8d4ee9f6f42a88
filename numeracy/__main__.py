import sys

from numeracy.workflows.cli import main

sys.exit(main())
