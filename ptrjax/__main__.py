from ptrjax.cli import main

main()
