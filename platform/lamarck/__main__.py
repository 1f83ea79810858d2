from lamarck.cli import main

main()
