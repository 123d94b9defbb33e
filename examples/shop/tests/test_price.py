from src.price import gross


def test_gross_includes_tax():
    assert gross(100) == 119
