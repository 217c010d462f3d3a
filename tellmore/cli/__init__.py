"""The `tellmore` command. Each subcommand imports its work only when it runs, so that `--help` is quick."""

from tellmore.runtime.interrupts import quiet_interrupts


def main() -> None:
    with quiet_interrupts():
        from tellmore.cli.commands import app
        from tellmore.cli.running import run

        run(app)
