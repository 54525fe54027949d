"""`python -m confprobench_hf`, which is how `accelerate launch -m` and `torchrun -m` start a run."""

from confprobench_hf.cli import main

if __name__ == "__main__":
    main()
