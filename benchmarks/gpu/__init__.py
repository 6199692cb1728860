"""cds on one GPU, against the hardware floor and its peers. Runs on Python 3.12 and torch 2.11 too."""
