def test_a_bm25_sweep_prints_no_library_logs(cds, capsys):
    runs = cds("-m", "action=select", "retriever=bm25", "k=1,2", "seeds=0")
    assert len(runs) == 2 and "Building index" not in capsys.readouterr().err
