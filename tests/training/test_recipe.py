import pytest

from tellmore import InputError
from tellmore.training.loop import learning_rate
from tellmore.training.recipe import load_recipe, recipe_names


@pytest.mark.parametrize("step", [1, 500, 10_000, 40_000])
def test_the_papers_recipe_follows_noams_schedule(step):
    noam = 512**-0.5 * min(step**-0.5, step * 10_000**-1.5)
    assert learning_rate(load_recipe("relation-transformer"), step, 50_000) == pytest.approx(noam, rel=1e-4)


def test_the_cosine_schedule_is_at_half_in_the_middle_of_its_fall():
    recipe = load_recipe("relation-transformer", ["schedule=cosine", "warmup_steps=10", "learning_rate=1"])
    assert [learning_rate(recipe, step, 109) for step in (5, 10, 60)] == pytest.approx([0.5, 1, 0.5])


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
