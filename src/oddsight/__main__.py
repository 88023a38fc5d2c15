from oddsight.cli import main

main()
