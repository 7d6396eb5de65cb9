from skewtune.cli import main

main(prog_name="skewtune")
