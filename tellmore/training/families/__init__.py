"""The model families that can be trained. A new one is a file with a `Recipe` subclass, and an entry here."""

from tellmore.training.families.base import Recipe
from tellmore.training.families.chat import ChatRecipe
from tellmore.training.families.context_lstm import LSTMRecipe
from tellmore.training.families.oscar import OscarRecipe
from tellmore.training.families.relation_transformer import RelationRecipe

FAMILIES: dict[str, type[Recipe]] = {
    "relation_transformer": RelationRecipe,
    "context_lstm": LSTMRecipe,
    "oscar": OscarRecipe,
    "chat": ChatRecipe,
}
"""By `model.type` in a recipe, which for tellmore's own models is also `model_type` in a checkpoint's config."""
