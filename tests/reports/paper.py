import shutil
import subprocess

import pytest


def compiled(preamble, body, folder):
    """The text of the PDF that pdfLaTeX makes. Nothing may run over a margin."""
    if not (shutil.which("pdflatex") and shutil.which("pdftotext")):
        pytest.skip("pdflatex or pdftotext is not on the PATH")
    source = f"{preamble}\n\\begin{{document}}\n{body}\n\\end{{document}}\n"
    (folder / "paper.tex").write_text(source, "utf-8")
    command = ["pdflatex", "-halt-on-error", "-no-shell-escape", "paper"]
    done = subprocess.run(command, cwd=folder, input=b"", capture_output=True)
    assert done.returncode == 0 and b"Overfull" not in done.stdout, done.stdout.decode("latin-1")
    return subprocess.check_output(["pdftotext", "-layout", "paper.pdf", "-"], cwd=folder).decode()
