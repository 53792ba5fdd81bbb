from agentdiff.cli.main import main

main()
