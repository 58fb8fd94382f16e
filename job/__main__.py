"""Entry point of the `job` command."""

from attest.console import reporting_errors
from job.determinism import pin_process


def main() -> None:
    with reporting_errors():
        pin_process()
        from job.cli.main import app

        app(prog_name="job")


if __name__ == "__main__":
    main()
