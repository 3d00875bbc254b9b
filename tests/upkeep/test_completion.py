import os
import subprocess
import sys
from pathlib import Path

import pytest

PROGRAM = Path(sys.executable).with_name("tieout")


@pytest.mark.parametrize(("typed", "offered"), [("tieout d", "demo doctor drill"), ("tieout drill x --ta", "--table")])
def test_bash_completes_commands_and_options(typed, offered):
    script = f"""eval "$(tieout --show-completion; true)"; COMP_WORDS=({typed}); COMP_CWORD={typed.count(" ")}
    _tieout_completion tieout; echo "${{COMPREPLY[@]}}" """
    path = {"PATH": f"{PROGRAM.parent}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(["bash", "-c", script], capture_output=True, text=True, env=os.environ | path)
    assert sorted(done.stdout.split()) == offered.split(), done.stderr
