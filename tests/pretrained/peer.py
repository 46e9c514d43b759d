"""Asks transformers, in the peers' interpreter."""

import json
import subprocess
from pathlib import Path


def ask(python, script, **request):
    command = [python, str(Path(__file__).with_name(script))]
    return json.loads(subprocess.check_output(command, input=json.dumps(request), text=True))
