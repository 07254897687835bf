from sknlp.cli import main

main()
