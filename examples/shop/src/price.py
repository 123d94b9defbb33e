TAX_PERCENT = 19


def gross(net: int) -> int:
    return net + net * TAX_PERCENT // 100
