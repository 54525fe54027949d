"""How far can a vision-language judge's confidence be trusted?"""

from confprobench_hf.errors import ConfProBenchError
from confprobench_hf.version import __version__

__all__ = ["ConfProBenchError", "__version__"]
