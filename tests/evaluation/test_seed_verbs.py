import json

import pytest

from verbspark.cli.main import main
from verbspark.demo import CLASSES
from verbspark.evaluation.gold import read_gold

MEMBERS = [(verb, name) for name, (verbs, *_) in CLASSES.items() for verb in verbs.split()]
SEEDS = [("run", "manage"), ("own", "manage"), ("eat_up", "eat"), ("unheard", "eat")]
SEED_VERBS = {"run", "own", "eat"}
OPTIONS = "--sweeps", "5", "--master", "none"


def write_members(path, members):
    path.write_text("".join(f"{verb},{name}\n" for verb, name in members))
    return path


@pytest.fixture(scope="module")
def run(planted, tmp_path_factory):
    """A run whose result `seeded` has `SEEDS`. Their file no longer exists."""
    directory = tmp_path_factory.mktemp("seeded")
    run, seeds = directory / "run", write_members(directory / "seeds.csv", SEEDS)
    assert main(["run", str(planted), "--out", str(run), *OPTIONS]) == 0
    assert main(["classes", str(run), "--name", "seeded", "--seeds", str(seeds)]) == 0
    seeds.unlink()
    return run


def test_token_scores_exclude_the_seed_verbs_unless_requested(run, planted, cli):
    verbs = read_gold(planted).select_frequent_tokens(20)["verb"].to_pylist()
    command = "evaluate", run, "--gold", planted, "--json"
    result = json.loads(cli(*command, "--name", "seeded").out)
    assert result["tokens"] == sum(verb not in SEED_VERBS for verb in verbs)
    assert (result["verbs"], result["excluded_seed_verbs"]) == (len({*verbs}) - 3, 3)
    for options in [(), ("--name", "seeded", "--include-seeds")]:
        result = json.loads(cli(*command, *options).out)
        assert (result["tokens"], result["excluded_seed_verbs"]) == (len(verbs), 0)


def test_type_scores_equal_those_of_a_gold_without_the_seed_verbs(run, cli, tmp_path):
    def evaluate_members(members, *options):
        table = write_members(tmp_path / "gold.csv", members)
        return cli("evaluate", run, "--name", "seeded", "--verb-classes", table, *options).out

    other_members = [member for member in MEMBERS if member[0] not in SEED_VERBS]
    expected = json.loads(evaluate_members(other_members, "--json", "--include-seeds"))
    actual = json.loads(evaluate_members(MEMBERS, "--json"))
    assert actual == expected | {"excluded_seed_verbs": 3}
    assert "Not scored: 3 verbs in the run's seeds." in evaluate_members(MEMBERS)


def test_the_report_states_the_excluded_verbs(run, planted, cli):
    result = cli("report", run, "--name", "seeded", "--gold", planted, "--master", "none")
    assert result.status == 0, result.err
    assert any(b"Not scored: 3 verbs" in path.read_bytes() for path in run.rglob("overview.js"))


def test_run_rejects_a_gold_of_only_seed_verbs_before_training(planted, cli, tmp_path):
    seeds, run = write_members(tmp_path / "seeds.csv", MEMBERS), tmp_path / "run"
    command = "run", planted, "--out", run, "--gold", planted, "--seeds", seeds, *OPTIONS
    assert "pass --include-seeds" in cli(*command).err
    assert not run.exists()
    assert "6,000 tokens" in cli(*command, "--include-seeds").out
