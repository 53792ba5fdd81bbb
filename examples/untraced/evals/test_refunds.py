from agent import answer


def test_recent_order():
    assert answer("Please refund order A-100.").startswith("Refunded")


def test_old_order():
    assert answer("Please refund order B-200.").startswith("Refused")
