from hipposim.cli import main

main()
