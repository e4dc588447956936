from pages.server.compile import compile_kernels
from upslope.trees import prediction


def test_the_background_compiler_runs_to_its_end():
    compile_kernels()
    assert any(getattr(value, "signatures", None) for value in vars(prediction).values())
