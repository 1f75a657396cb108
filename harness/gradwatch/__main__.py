from gradwatch.host.cli import main

main()
