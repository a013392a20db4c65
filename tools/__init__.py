"""Benchmarks and long checks. Run them from the checkout, as in `python -m tools.accuracy`."""

import os

from streamrec.adapters.processes import ONE_THREAD

os.environ.update(ONE_THREAD)
