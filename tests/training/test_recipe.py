import pytest

from tellmore import InputError
from tellmore.training.optimization import learning_rate_schedule
from tellmore.training.recipe import load_recipe
from tellmore.training.recipe_files import recipe_names


@pytest.mark.parametrize("step", [1, 500, 10_000, 40_000])
def test_the_papers_recipe_follows_noams_schedule(step):
    noam = 512**-0.5 * min(step**-0.5, step * 10_000**-1.5)
    assert learning_rate_schedule(load_recipe("relation-transformer"), 50_000)(step) == pytest.approx(noam, rel=1e-4)


@pytest.mark.parametrize(
    ("schedule", "rates"),
    [("cosine", [0.1, 1, 0.5, 0.000247]), ("linear", [0.1, 1, 0.5, 0.01]), ("constant", [0.1, 1, 1, 1])],
)
def test_a_schedule_warms_up_and_falls_without_a_step_at_rate_0(schedule, rates):
    recipe = load_recipe("relation-transformer", [f"schedule={schedule}", "warmup_steps=10", "learning_rate=1"])
    assert list(map(learning_rate_schedule(recipe, 109), (1, 10, 60, 109))) == pytest.approx(rates, abs=1e-6)


@pytest.mark.parametrize("name", [name for name in recipe_names() if name.startswith("relation")])
def test_overrides_change_a_shipped_recipe(name):
    overrides = ["learning_rate=1e-3", "model.encoder_layers=3", "regions.detector=none", "mixed_precision=no"]
    recipe = load_recipe(name, overrides)
    found = recipe.learning_rate, recipe.model.encoder_layers, recipe.regions.detector, recipe.mixed_precision
    assert found == (0.001, 3, None, "no")


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("epoch=3", r"unknown key 'epoch' \(the keys there are .*epochs"),
        ("model.width=3", "unknown key 'model.width'"),
        ("regions.cells=3", "unknown key 'regions.cells'"),
        ("epochs=0", "epochs: input should be greater than 0"),
        ("epochs=many", "epochs: .* not 'many'"),
        ("regions.grid=0", "grid must be at least 1"),
        ("model.num_attention_heads=7", "multiple of num_attention_heads"),
        ("adam_betas=[1.5, 0.9]", "adam_betas"),
        ("epochs.x=1", "has no keys"),
        ("epochs", "KEY=VALUE"),
        ("start_from=2024-13-45", "not valid YAML"),
        ("self_critical=true", "as in self_critical.KEY=VALUE"),
        ("regions=null", "as in regions.KEY=VALUE"),
        ("self_critical.samples=4", "needs a trained model: add start_from"),
        ("self_critical.samples=1", "at least 2 samples"),
        ("self_critical.sample=2", r"unknown key 'self_critical.sample' \(the keys there are samples"),
        ("model={dropout: 0, dropout: 0.1}", "the key 'dropout' is there twice"),
    ],
)
def test_a_bad_override_is_named(override, message):
    with pytest.raises(InputError, match=message):
        load_recipe("relation-transformer", [override])


def test_one_string_of_overrides_is_not_read_letter_by_letter():
    with pytest.raises(InputError, match="must be a list"):
        load_recipe("relation-transformer", "epochs=1")


def test_bad_yaml_is_named_with_its_line(tmp_path):
    (tmp_path / "mine.yaml").write_text("epochs: 3\nmodel: a: b\n")
    with pytest.raises(InputError, match=r"mine\.yaml, line 2"):
        load_recipe(tmp_path / "mine.yaml")


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("epochs: 3\nseed: 1\nepochs: 4\n", "line 3: .*'epochs' is there twice"),
        ("model:\n  dropout: 0.1\n  dropout: 0.2\n", "line 3: .*'dropout' is there twice"),
        ('{"epochs": 3,\n "epochs": 4}', "line 2: .*'epochs' is there twice"),
    ],
)
def test_a_key_that_a_file_gives_twice_is_refused(tmp_path, text, fault):
    (tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(InputError, match=rf"mine\.yaml, {fault}"):
        load_recipe(tmp_path / "mine.yaml")


@pytest.mark.parametrize("command", ["train", "grid", "features"])
@pytest.mark.parametrize(("first", "second"), [("epochs=3", "epochs=4"), ("model.dropout=0.2", "model={}")])
def test_a_key_that_a_command_gives_twice_is_refused(cli, tmp_path, command, first, second):
    out = [] if command == "features" else ["--out", tmp_path / "out"]
    done = cli(command, "--recipe", "any", "--data", tmp_path, *out, first, "seed=1", second)
    assert done.returncode == 2
    assert f"{second} would replace {first}" in done.stderr
    assert not list(tmp_path.iterdir())
