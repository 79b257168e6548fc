"""Keys that give a number."""


def test_a_plain_number_is_learnt(value_key):
    found = value_key.metrics
    assert (found["quote"], found["photos"], found["unit"], found["held_out"]["photos"]) == ("test", 6, "%", 36)
    assert found["held_out"]["beats_guessing"]
    assert found["held_out"]["r"] > 0.8
