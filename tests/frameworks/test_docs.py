"""The docs' examples that are marked `py`, which `make test` leaves to this folder."""

from tests.test_docs import blocks


def test_following_the_page():
    examples, namespace = [text for language, text in blocks("circuits") if language == "py"], {}
    for text in examples:
        exec(text, namespace)
    assert len(examples) == 3 and namespace["hydrogen"].grad.abs().sum() > 0
