raise ModuleNotFoundError("hidden from this test", name="torch")
