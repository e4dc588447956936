import subprocess
import sys
from pathlib import Path

import upslope

KERNEL = """
from kit import callee
from kit.sizes import SCALE
from upslope.kernels.jit import kernel

@kernel
def scaled(x):
    return SCALE * callee.shifted(x)
"""
CALLEE = """
from upslope.kernels.jit import helper

@helper
def shifted(x):
    return x + {}
"""
RUN = "from kit.main import scaled; print(scaled(1), sum(scaled.stats.cache_hits.values()))"


def test_cached_code_is_reused_until_a_callee_or_a_constant_in_another_file_changes(tmp_path):
    (kit := tmp_path / "kit").mkdir()
    (kit / "__init__.py").touch()
    (kit / "main.py").write_text(KERNEL)

    def result_and_cache_hits(shift, scale):
        (kit / "callee.py").write_text(CALLEE.format(shift))
        (kit / "sizes.py").write_text(f"SCALE = {scale}")
        code = f"import sys; sys.path.insert(0, {str(Path(upslope.__file__).parents[1])!r}); {RUN}"
        return subprocess.check_output([sys.executable, "-B", "-c", code], cwd=tmp_path, text=True).split()

    assert result_and_cache_hits(shift=1, scale=10) == ["20", "0"]
    assert result_and_cache_hits(shift=1, scale=10) == ["20", "1"]
    assert result_and_cache_hits(shift=2, scale=10) == ["30", "0"]
    assert result_and_cache_hits(shift=2, scale=20) == ["60", "0"]
