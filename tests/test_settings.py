import subprocess
import sys
from pathlib import Path

import pytest

from verbspark.base.errors import UsageError
from verbspark.run.settings import Settings


def test_each_source_overrides_the_one_before(tmp_path):
    (config := tmp_path / "s.toml").write_text("topics = 7\nsweeps = 8\n")
    inherited = {"seed": 5, "alpha": 9.0, "topics": 3}
    senses = Settings.from_sources(
        inherited=inherited, preset="paper", config=config, sweeps=9
    ).senses
    assert (senses.seed, senses.alpha, senses.topics, senses.sweeps) == (5, 0.1, 7, 9)


def test_sense_settings_contain_only_the_common_fields_and_the_selected_kinds():
    shared = Settings.from_sources(topics=7, crp_alpha=2)
    per_verb = Settings.from_sources(inherited=shared.stated, sense_model="per-verb")
    assert "crp_alpha" not in shared.senses.to_dict()
    assert "topics" not in per_verb.senses.to_dict()
    assert per_verb.senses.crp_alpha == 2
    assert per_verb.stated == {"sense_model": "per-verb", "topics": 7, "crp_alpha": 2}


def test_stored_settings_are_compared_without_unknown_or_missing_keys():
    senses = Settings.from_sources(topics=7).senses
    assert senses.is_equivalent_to({"sense_model": "shared", "topics": 7, "crp_alpha": 2.0})
    assert not senses.is_equivalent_to({"sense_model": "shared", "topics": 8})
    assert not senses.is_equivalent_to({"sense_model": "per-verb", "topics": 7})


def test_discovering_the_kinds_imports_no_array_library():
    code = "import sys, verbspark.run.settings; assert not {'numpy', 'pyarrow'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_papers_preset_is_as_published_and_assumed():
    settings = Settings.from_sources(preset="paper")
    values = settings.senses.to_dict() | settings.classes.to_dict()
    expected = {
        "sense_features": "paper",
        "topics": 100,
        "alpha": 0.1,
        "beta": 0.05,
        "sweeps": 200,
        "min_feature_count": 3,
        "class_model": "ppmi",
        "class_features": "patterns",
        "class_max_features": 300,
        "class_min_count": 200,
        "max_classes": 100,
        "class_alpha": 1,
        "temperature": 0.03,
        "ppmi_smoothing": 0.75,
        "class_iterations": 100,
    }
    assert {name: values[name] for name in expected} == expected


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffmin_verb_count = 7\r\n\r\n",
        "min-verb-count = 7",
        "[Senses]\nMin_Verb_Count = 7\n",
        "min_verb_count = 7\n[senses]\nmin_verb_count = 7\n",
    ],
)
def test_a_file_may_vary_in_case_separators_and_sections(tmp_path, text):
    (config := tmp_path / "s.toml").write_bytes(text.encode())
    assert Settings.from_sources(config=config).senses.min_verb_count == 7


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("topic = 7", "did you mean 'topics'"),
        ("topics = 0", "at least 1"),
        ("topics = 'many'", "topics"),
        ("alpha = nan", "alpha"),
        ("\ntopics 7", "line 2"),
        ("topics = 7\n[senses]\ntopics = 8", "given twice"),
        ("topics = " + "[" * 100_000, "not a readable TOML"),
        ("preset = 'Paper'", "one of default, paper"),
        (f"min_verb_count = {10**30}", "64 bits"),
        (f"alpha = {10**400}", "64 bits"),
    ],
    ids=range(10),
)
def test_an_invalid_file_is_reported_with_its_path_and_cause(tmp_path, text, message):
    (config := tmp_path / "s.toml").write_text(text)
    with pytest.raises(UsageError, match=f"s.toml: .*{message}"):
        Settings.from_sources(config=config)


def test_the_example_settings_load():
    example = Path(__file__).parents[1] / "conf/settings.toml"
    assert Settings.from_sources(config=example).senses.min_verb_count == 100


@pytest.mark.parametrize(
    "arguments",
    [
        [],
        ["run"],
        ["senses", "x", "--topics", "0"],
        ["run", "a", "--out", "b", "--preset", "x"],
        ["run", "a", "--out", "b", "--master", "None"],
        ["run", "a", "--out", "b", "--gold", "c", "--min-instances", "0"],
        ["evaluate", "a", "--gold", "b", "--gold", "c"],
    ],
)
def test_a_usage_error_exits_with_2(cli, arguments, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = cli(*arguments)
    assert (result.status, result.out, list(tmp_path.iterdir())) == (2, "", [])
