import pytest

from confprobench_hf.thinking import visible


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("Yes", "Yes"),
        ("<think>No</think>Yes", "Yes"),
        ("No, wait.</think>Yes", "Yes"),
        ("<think>No</think>Hm<THINKING>No</THINKING>Yes", "Yes"),
        ("[THINK]No[/THINK]Yes", "Yes"),
        ("<|channel|>analysis<|message|>No<|end|><|channel|>final<|message|>Yes", "Yes"),
        ("Yes<thought>or no", "Yes"),
        ("<think>Yes", ""),
    ],
)
def test_thinking_is_no_part_of_the_answer(reply, answer):
    assert visible(reply) == answer
