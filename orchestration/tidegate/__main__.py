from tidegate.frontends.cli.main import main

main()
