def pytest_configure(config):
    config.addinivalue_line("markers", 'slow: compiles many programs; leave out with -m "not slow"')
