from agentdiff.app.cli.main import main

main()
