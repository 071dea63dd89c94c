"""For `python -m patchgen` and `torchrun -m patchgen`."""

import sys

from patchgen.cli.main import main

sys.exit(main())
