"""What holds for every command: repeated options, tracebacks, and a quick start."""

import subprocess
import sys

import pytest
import typer
from typer.testing import CliRunner

import jaxgen
from jaxgen import InputError, distributed, user_code
from jaxgen.cli.command import Command, short_errors
from jaxgen.cli.main import app
from jaxgen.errors import argument, arguments_spelt
from jaxgen.settings import parse_overrides

COMMANDS = {
    **typer.main.get_command(app).commands,
    "distributed": typer.main.get_command(distributed.app),
}


def run(function, *arguments):
    one = typer.Typer()
    one.command(cls=Command)(function)
    return CliRunner().invoke(one, arguments, catch_exceptions=False)


@pytest.mark.parametrize("name", COMMANDS)
def test_no_option_takes_the_last_of_two_values(name):
    command = COMMANDS[name]
    options = [one for one in command.params if one.param_type_name == "option"]
    assert options
    for option in (one for one in options if not one.multiple):
        first, second = option.opts[0], (option.secondary_opts or option.opts)[-1]
        arguments = [first, second] if option.is_flag else [first, "1", second, "2"]
        with pytest.raises(InputError, match=f"{first}.* is given 2 times"):
            command.make_context(name, arguments)


def test_a_repeatable_option_keeps_both_values():
    context = COMMANDS["generate"].make_context("generate", ["run", "-s", "a=1", "--set", "b=2"])
    assert list(context.params["overrides"]) == ["a=1", "b=2"]


def test_a_setting_cannot_have_two_values():
    assert parse_overrides(["width=2", "width=2"], {"seed": 1}) == {"width": "2", "seed": 1}
    with pytest.raises(InputError, match="width is given twice, as 1 and as 2"):
        parse_overrides(["width=1", " width=2"])
    with pytest.raises(InputError, match="seed is given twice, as 1 and as null"):
        parse_overrides(["seed=null"], {"seed": 1})


def test_an_argument_is_a_name_in_python_and_a_flag_in_a_command():
    def names():
        with arguments_spelt({"width": "-s width"}.get):
            print(argument("width"), argument("max_tokens"))
        print(argument("width"))

    assert run(names).stdout == "-s width --max-tokens\n--width\n"
    assert argument("max_tokens") == "max_tokens"


def test_an_os_error_is_one_line_unless_the_users_code_met_it(tmp_path):
    (tmp_path / "mine.py").write_text("def read(path):\n    return path.read_text()\n")
    read, missing = user_code.resolve(f"{tmp_path}/mine.py:read"), tmp_path / "missing"
    with pytest.raises(SystemExit, match=r"Error: .*missing: No such file"), short_errors():
        missing.read_text()
    with pytest.raises(FileNotFoundError), short_errors():
        read(missing)


def test_an_early_end_of_file_is_not_taken_for_an_abort():
    def fail():
        raise EOFError("Ran out of input")

    done = run(fail)
    assert done.exit_code == 1
    assert "Traceback" in done.output and "EOFError: Ran out of input" in done.output


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "jaxgen", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"jax", "numpy", "pydantic"}


def test_dir_lists_the_api():
    assert {*jaxgen.__all__, "decoding", "metrics", "__version__"} <= set(dir(jaxgen))
    assert all(hasattr(jaxgen, name) for name in dir(jaxgen))
    assert all(callable(getattr(jaxgen, name)) for name in jaxgen.__all__)
    [scores] = jaxgen.evaluate([["A dog runs."]], [["A dog runs."]], ["chrf"])
    assert scores["chrf"]["score"] == 100


@pytest.mark.parametrize("name", sorted(COMMANDS.keys() - {"distributed", "evaluate"}))
def test_every_command_that_writes_refuses_a_url_at_once(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    command = COMMANDS[name]
    context = command.make_context(name, [], resilient_parsing=True)
    [key] = {"out", "output"} & context.params.keys()
    context.params[key] = "gs://bucket/run"
    with pytest.raises(InputError, match="gs://bucket/run is a URL"):
        command.invoke(context)
    assert not list(tmp_path.iterdir())
