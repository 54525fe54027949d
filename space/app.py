"""`confprobench app` as a Space. `confprobench push space` uploads this file with the package beside it."""

import logging
import os
from pathlib import Path

from confprobench_hf import api

if __name__ == "__main__":
    logging.basicConfig(format="%(message)s")
    logging.getLogger("confprobench_hf").setLevel(logging.INFO)
    # The Hub sets this variable. Anywhere else, the app stays on loopback.
    api.app(space=Path(__file__).parent, host=os.environ.get("GRADIO_SERVER_NAME", "127.0.0.1"))
