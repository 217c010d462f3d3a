from tellmore.cli import main

main()
