"""The Go client's own tests, which include the shared vectors and many goroutines on a real daemon."""

import pytest

from go_client import go
from harness import BIN


@pytest.mark.unsanitized
def test_its_own_tests_pass_under_the_race_detector():
    assert go("test", "-race", "-vet=off", "-count=1", ".", IDMINT_BIN=BIN, CGO_ENABLED=1).startswith("ok")
