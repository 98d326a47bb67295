from tepal.driver.cli import main

main()
