"""The rules by which every command reads its flags."""

from copy import copy
from itertools import combinations
from typing import Any, cast

from typer.core import TyperCommand, TyperOption

from tellmore.cli.checks import check_arguments
from tellmore.runtime.pretrained import remembered_revisions


class Command(TyperCommand):
    """Never drops a value in silence: a repeated list such as `--metrics` is joined, and another flag is refused."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        joined = []
        for option, values in self._repeated(ctx, args):
            flag = "/".join((option.opts[0], *option.secondary_opts))
            if (option.metavar or "").endswith(",..."):
                joined.append(f"{flag}={','.join(values)}")
            elif option.is_flag:
                ctx.fail(f"{flag}: both are given. Choose one.")
            else:
                ctx.fail(f"{flag} takes one value, but is given {' and '.join(map(repr, values))}.")
        end = args.index("--") if "--" in args else len(args)
        return super().parse_args(ctx, [*args[:end], *joined, *args[end:]])

    def invoke(self, ctx: Any) -> Any:
        with remembered_revisions():
            check_arguments(self.name or "", ctx.params)
            return super().invoke(ctx)

    def _repeated(self, ctx: Any, args: list[str]) -> list[tuple[TyperOption, list[str]]]:
        """Each flag that takes one value and is given several different ones, with those values."""
        probe = copy(self)
        probe.params = [copy(parameter) for parameter in self.params]
        single = [option for option in probe.params if isinstance(option, TyperOption) and not option.multiple]
        for option in single:
            option.multiple = True
        given, _, _ = probe.make_parser(ctx).parse_args(list(args))
        distinct = ((option, list(dict.fromkeys(given.get(option.name or "", ())))) for option in single)
        return [(option, values) for option, values in distinct if len(values) > 1]


class RecipeCommand(Command):
    """A command whose recipe is changed by arguments such as `epochs=5`. It tells so to a user who tries `--epochs`."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        try:
            rest = super().parse_args(ctx, args)
        except Exception as error:  # Click's or Typer's own, by Typer's release
            options = {name for parameter in self.get_params(ctx) for name in parameter.opts}
            name = getattr(error, "option_name", "")
            if name.startswith("--") and name not in options:
                key = name.removeprefix("--").replace("-", "_")
                ctx.fail(
                    f"{cast(Any, error).format_message()}\nIf it is a key of the recipe, write {key}=VALUE instead."
                )
            raise
        for first, second in combinations(ctx.params.get("overrides") or (), 2):
            # The later one would replace the same key, or a whole section that holds it.
            if first != second and f"{first.partition('=')[0]}.".startswith(f"{second.partition('=')[0]}."):
                ctx.fail(f"{second} would replace {first}. Give each key once.")
        return rest
