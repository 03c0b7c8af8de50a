"""Run the AWS CLI without freeing its memory, which would take a third of its time."""

import gc
import os
import sys

gc.disable()

from awscli import clidriver  # type: ignore[import-not-found]

status = clidriver.main()
sys.stdout.flush()
sys.stderr.flush()
os._exit(status)
