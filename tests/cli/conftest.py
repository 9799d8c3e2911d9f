import json

import pytest

from engpar_mesh_adapters.cli.main import main


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*arguments, code=0):
        assert main([str(argument) for argument in arguments]) == code
        said = capsys.readouterr()
        run.errors = said.err
        return json.loads(said.out) if "--json" in arguments else said

    return run
