"""The same as `tellmore train`, as a script for `accelerate launch train.py --recipe ... --data ... --out ...`."""

import typer

from tellmore.cli.running import run
from tellmore.cli.train import train

if __name__ == "__main__":
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
    app.command()(train)
    run(app)
