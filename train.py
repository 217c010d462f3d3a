"""The same as `tellmore train`, as a script for `accelerate launch train.py --recipe ... --data ... --out ...`."""

from tellmore.runtime.interrupts import quiet_interrupts

if __name__ == "__main__":
    with quiet_interrupts():
        import typer

        from tellmore.cli.parsing import RecipeCommand
        from tellmore.cli.running import run
        from tellmore.cli.train import train

        app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
        app.command(cls=RecipeCommand)(train)
        run(app)
