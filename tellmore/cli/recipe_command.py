"""Commands whose recipe is changed by arguments such as `epochs=5`."""

from typing import Any

import typer
from typer.core import TyperCommand


class RecipeCommand(TyperCommand):
    """Tells a user who tries `--epochs 5` how a recipe's keys are written."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except typer.TyperException as error:
            options = {name for parameter in self.get_params(ctx) for name in parameter.opts}
            name = getattr(error, "option_name", "")
            if name.startswith("--") and name not in options:
                key = name.removeprefix("--").replace("-", "_")
                ctx.fail(f"{error.format_message()}\nIf it is a key of the recipe, write {key}=VALUE instead.")
            raise
