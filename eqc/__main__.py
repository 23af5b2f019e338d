from eqc.cli.main import main

main(prog_name="eqc")
