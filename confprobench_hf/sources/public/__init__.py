"""Public datasets: where each is kept, and how its rows become ours."""

from confprobench_hf.sources.public.layout import Layout
from confprobench_hf.sources.public.projudgebench import PROJUDGEBENCH
from confprobench_hf.sources.public.ratings import MLLM_JUDGE_PAIR, MLLM_JUDGE_SCORE, POLARIS, VL_REWARDBENCH
from confprobench_hf.sources.public.solutions import PRMBENCH, PROCESSBENCH, VISUALPROCESSBENCH

LAYOUTS: tuple[Layout, ...] = (
    PROJUDGEBENCH,
    VISUALPROCESSBENCH,
    PROCESSBENCH,
    PRMBENCH,
    MLLM_JUDGE_SCORE,
    POLARIS,
    MLLM_JUDGE_PAIR,
    VL_REWARDBENCH,
)
