from upslope.cli import main

main()
