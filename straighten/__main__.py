from straighten.cli.main import run

run()
